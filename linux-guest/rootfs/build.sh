#!/bin/sh
# Makes the root image that all guests share: the unpacked `packages`,
# overlay/, the programs of linux-guest/programs, and cpuplugd, which Debian
# has only as source.
#
# usage: build.sh PACKAGE_TREE WORK OUT HOST_PROGRAMS S390_TOOLS_TARBALL
# makes: OUT/root.img
set -eu
packages=$1 tree=$2/tree out=$3 PATH=$4:$PATH s390_tools=$5
here=$(cd "$(dirname "$0")" && pwd)
umask 022

# The host cannot run `busybox --list`, so read the sorted table of names in the binary.
busybox_applets() {
	tr '\0' '\n' <bin/busybox | tac | LC_ALL=C sed -n '/^zcat$/,/^\[\[$/{/^\[\[$/q;p}'
}

link_busybox_applets() {
	for applet in $(busybox_applets); do
		for directory in bin sbin usr/bin usr/sbin; do
			[ ! -e "$directory/$applet" ] || continue 2
		done
		ln -s busybox "bin/$applet"
	done
	[ -L bin/sh ] || { echo "found no table of applets in busybox" >&2; exit 1; }
	ln -s busybox 'bin/['
	for applet in halt init poweroff reboot; do
		ln -s ../bin/busybox "sbin/$applet"
	done
}

# Static, so that the cross compiler's C library need not match the image's.
compile() {
	name=$1
	shift
	s390x-cc -O2 -Wall -Wextra -static -pthread -s -o "usr/local/bin/$name" "$@"
}

compile_programs() {
	for program in "$here"/../programs/*; do
		case $program in
		*.c) compile "$(basename "$program" .c)" "$program" ;;
		*) [ ! -d "$program" ] || compile "$(basename "$program")" "$program"/*.c ;;
		esac
	done
}

compile_cpuplugd() {
	mkdir -p ../s390-tools
	tar --extract --no-same-owner --strip-components=1 --file "$s390_tools" --directory ../s390-tools
	set -- ../s390-tools/cpuplugd/*.c
	for part in base file libc list panic path prg rec scandir; do
		set -- "$@" "../s390-tools/libutil/util_$part.c"
	done
	compile cpuplugd -w -D_GNU_SOURCE -DS390_TOOLS_RELEASE=cpsim -I../s390-tools/include "$@" -lm
}

rm -rf "$tree"
cp -a "$packages" "$tree"
cd "$tree"
rm -rf var/lock var/run
rm -rf etc/apt var/cache var/lib/dpkg usr/share/info usr/share/lintian usr/share/locale usr/share/man
find usr/share/doc -type f ! -name copyright -delete
cp -R "$here/overlay/." .
mkdir -p dev mnt proc root run srv/www sys tmp usr/local/bin var
ln -sfn /proc/mounts etc/mtab
ln -sfn /run var/run
ln -sfn /run var/lock
link_busybox_applets
compile_programs
compile_cpuplugd
chmod -R a+rX .

# A read-only image needs no journal.
size_mib=$(($(du -sm --apparent-size . | cut -f1) * 11 / 10 + 16))
rm -f "$out/root.img"
mke2fs -q -t ext4 -b 4096 -m 0 -L cpsim-root -O ^has_journal,^resize_inode \
	-E root_owner=0:0,lazy_itable_init=0 -d . "$out/root.img" "${size_mib}M"

# mke2fs gave each file the owner that it has here. debugfs exits with 0 whatever happens.
find . -mindepth 1 -printf 'set_inode_field "%p" uid 0\nset_inode_field "%p" gid 0\n' |
	debugfs -w -f - "$out/root.img" >../debugfs.log 2>&1
if grep -v '^debugfs' ../debugfs.log; then
	exit 1
fi
