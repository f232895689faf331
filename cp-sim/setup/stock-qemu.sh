#!/bin/sh
# Builds QEMU from its tarball with no patch, as a distribution would: -O2 and
# the usual devices. Only the optional libraries, which no benchmark guest would
# use, are left out. Run again, it goes on from where it stopped.
#
# usage: stock-qemu.sh TARBALL TREE OUT
# makes: OUT/qemu-system-s390x
set -eu
tarball=$1 tree=$2 out=$3

if [ ! -e "$tree/objects/configured" ]; then
	rm -rf "$tree"
	mkdir -p "$tree/objects"
	tar --extract --no-same-owner --strip-components=1 --file "$tarball" --directory "$tree"
	cd "$tree/objects"
	"${0%/*}/configure-qemu.sh" --enable-slirp -Doptimization=2 --disable-werror --disable-qom-cast-debug
	touch configured
fi
cd "$tree/objects"
ninja -j "$(nproc)" qemu-system-s390x
cp qemu-system-s390x "$out"
