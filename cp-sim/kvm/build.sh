#!/bin/sh
# Builds the emulated host's kernels and KVM's selftest, in a tree that has the guest's patches.
# Run again, it goes on from where it stopped.
#
# usage: build.sh TREE OUT
# makes: OUT/kernel, OUT/stock-kernel without KVM's patches, OUT/config and OUT/user_paging_test
set -eu
tree=$1 out=$2
here=$(cd "$(dirname "$0")" && pwd)
guest=$here/../../linux-guest/kernel

build() {
	"$guest/build.sh" "$tree" "$out" "$(realpath --relative-to="$guest/variants" "$here/config")"
}

cd "$tree"
if [ ! -e arch/s390/kvm/user-paging.c ]; then
	build
	mv "$out/kernel" stock-kernel
	cat "$here"/patches/*.patch | patch --strip=1 --force --fuzz=0 --no-backup-if-mismatch
fi
build
cp stock-kernel "$out"

make ARCH=s390 LLVM=1 HOSTCC=gcc headers
s390x-cc -O2 -Wall -static -D_GNU_SOURCE -isystem usr/include -Itools/testing/selftests \
	-o "$out/user_paging_test" tools/testing/selftests/kvm/s390x/user_paging_test.c
