#!/bin/sh
# Debian's s390x kernel has its drivers in modules and comes with no initrd.
# This makes one that reaches a virtio root disk and loads both balloon drivers.
#
# usage: build.sh KERNEL_PACKAGE_TREE GUEST_PACKAGE_TREE WORK OUT
# makes: OUT/kernel and OUT/initrd
set -eu
kernel=$1 userland=$2 tree=$3/initrd out=$4

# Lists a module in /modules/order after those that it needs. A built-in one has no file.
add_module() (
	file=$(find "$kernel/lib/modules" -name "$1.ko")
	[ -n "$file" ] && [ ! -e "modules/$1.ko" ] || exit 0
	for needed in $(tr '\0' '\n' <"$file" | LC_ALL=C sed -n 's/^depends=//p' | tr , ' '); do
		add_module "$needed"
	done
	cp "$file" modules/
	echo "$1" >>modules/order
)

rm -rf "$tree"
mkdir -p "$tree"
cp "$(dirname "$0")/init" "$tree"
cd "$tree"
mkdir bin dev lib modules root
cp "$userland/bin/busybox" bin/
for library in ld64.so.1 libc.so.6 libresolv.so.2; do
	cp "$userland/lib/s390x-linux-gnu/$library" lib/
done
for module in virtio_blk virtio_net virtio_balloon crc32c_generic ext4 erofs smsgiucv cmm; do
	add_module "$module"
done
find . | cpio --quiet --create --format=newc --owner=0:0 >"$out/initrd"
cp "$kernel"/boot/vmlinuz-* "$out/kernel"
