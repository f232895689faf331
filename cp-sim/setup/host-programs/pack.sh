#!/bin/sh
# Copies programs out of unpacked Debian packages, with their libraries and their loader.
#
# usage: pack.sh TREE OUT PROGRAM...
set -eu
tree=$1 out=$2
shift 2
libraries=$tree/lib/x86_64-linux-gnu:$tree/usr/lib/x86_64-linux-gnu:$tree/usr/lib/hercules

copy_with_libraries() {
	cp "$1" "$out/$2"
	"$out/ld.so" --inhibit-cache --library-path "$libraries" --list "$1" >"$tree/needed"
	while read -r name _ path _; do
		case $name:$path in
		/*) ;; # the loader
		*:"$tree"/*) cp "$path" "$out/$name" ;;
		*:/*) echo "$1 would take $path from this machine" >&2 && exit 1 ;;
		esac
	done <"$tree/needed"
}

cp "$tree/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$out/ld.so"
cp "${0%/*}/mke2fs.conf" "$out"
for program; do
	for path in "$tree/sbin/$program" "$tree/usr/bin/$program"; do
		[ ! -e "$path" ] || copy_with_libraries "$path" "$program.elf"
	done
	[ -e "$out/$program.elf" ] || { echo "no package has $program" >&2; exit 1; }
	cp "${0%/*}/launch.sh" "$out/$program"
done
# These are loaded by name: Hercules' devices, and what the C library ends a thread with.
for module in "$tree"/usr/lib/hercules/*.so "$tree/lib/x86_64-linux-gnu/libgcc_s.so.1"; do
	copy_with_libraries "$module" "${module##*/}"
done
