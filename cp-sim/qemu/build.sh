#!/bin/sh
# Builds a patched QEMU tree with only the machine and devices that cpsim uses.
# Run again, it goes on from where it stopped.
#
# usage: build.sh TREE OUT PYTHON     (PYTHON has meson, distlib and pycotap)
# makes: OUT/qemu-system-s390x
set -eu
tree=$1 out=$2 python=$3

mkdir -p "$tree/objects"
cd "$tree/objects"
if [ ! -e configured ]; then
	../configure --python="$python" --target-list=s390x-softmmu \
		--without-default-features --without-default-devices --with-devices-s390x=cpsim \
		--enable-tcg --enable-slirp --with-pkgversion=cpsim \
		--disable-download --disable-docs --disable-install-blobs --disable-werror \
		--disable-debug-info --disable-qom-cast-debug --disable-stack-protector \
		--disable-pie --extra-ldflags=-no-pie
	touch configured
fi
ninja -j "$(nproc)" qemu-system-s390x
cp qemu-system-s390x "$out"
