#!/bin/sh
# Builds a patched QEMU tree with only the machine and devices that cpsim uses.
# Run again, it goes on from where it stopped.
#
# usage: build.sh TREE OUT [SYSROOT]     (with an s390x host's libraries, to cross-build)
# makes: OUT/qemu-system-s390x
set -eu
tree=$1 out=$2
here=$(cd "$(dirname "$0")" && pwd)

if [ $# -gt 2 ]; then
	export PKG_CONFIG_SYSROOT_DIR="$3"
	set -- --cross-prefix=llvm- --cc=s390x-cc --host-cc=gcc --cpu=s390x --enable-kvm
else
	set --
fi

mkdir -p "$tree/objects"
cd "$tree/objects"
if [ ! -e configured ]; then
	"$here/../setup/configure-qemu.sh" --without-default-devices --with-devices-s390x=cpsim \
		--enable-slirp --with-pkgversion=cpsim --enable-trace-backends=nop \
		--disable-werror --disable-qom-cast-debug --disable-stack-protector \
		--disable-pie --extra-ldflags=-no-pie "$@"
	touch configured
fi
ninja -j "$(nproc)" qemu-system-s390x
cp qemu-system-s390x "$out"
