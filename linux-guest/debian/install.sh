#!/bin/sh
# Installs Debian on a blank disk. It runs in a guest, from the installer's disk, which has:
#   base/           Debian's essential packages and apt, unpacked
#   mkfs/           the same for the file system's programs
#   first/, rest/   the packages: those, and all others
#   overlay/, kit/  cpsim's files
#   partitions      the first sector
#
# usage: install.sh DISK ext4|xfs PARTUUID PARAMETERS
set -eu
disk=$(readlink -f "$1") file_system=$2 partuuid=$3 parameters=$4
here=$(dirname "$0") root=/run/target
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8

in_target() {
	chroot "$root" "$@"
}

make_file_system() {
	dd if="$here/partitions" of="$disk" conv=fsync
	blockdev --rereadpt "$disk"
	mount -o bind /dev "$here/mkfs/dev"
	mount -o bind /proc "$here/mkfs/proc"
	chroot "$here/mkfs" "/sbin/mkfs.$file_system" -q "${disk}1"
	mkdir "$root"
	mount -t "$file_system" "${disk}1" "$root"
}

copy_base() {
	cp -a "$here/base/." "$here/overlay/." "$root"
	for folder in dev proc sys; do
		mount -o bind "/$folder" "$root/$folder"
	done
	mount -t tmpfs run "$root/run"
	mkdir "$root/run/installer"
	mount -o bind "$here" "$root/run/installer"
	sed -i "s|@PARAMETERS@|root=PARTUUID=$partuuid $parameters|" "$root/etc/zipl.conf"
	echo "PARTUUID=$partuuid / $file_system defaults 0 1" >"$root/etc/fstab"
	# No service is to start here.
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
}

install_packages() {
	ln -s mawk "$root/usr/bin/awk"
	in_target sh -ec '
		cd /run/installer
		dpkg --force-unsafe-io --force-depends --install first/base-passwd.deb
		dpkg --force-unsafe-io --force-depends --install first/*.deb
		apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
			-o Dpkg::Use-Pty=false ./rest/*.deb
		kit/install
		zipl --noninteractive
		systemctl enable systemd-networkd.service identify.service'
}

# Each guest that starts from this disk makes its own.
remove_identity() {
	rm -f "$root"/etc/ssh/ssh_host_* "$root/var/lib/dbus/machine-id" "$root/etc/hostname"
	: >"$root/etc/machine-id"
}

make_file_system
copy_base
install_packages
remove_identity
rm "$root/usr/sbin/policy-rc.d"
for folder in run/installer run dev proc sys ''; do
	umount "$root/$folder"
done
