#!/bin/sh
# The Debian packages that cpsim needs. Installing them is all that uses root.
#
# usage: packages.sh missing|install [build|run|model|tests]
set -eu
extra=${2-}

needed() {
	if [ "$extra" = run ]; then
		# What the built QEMU links, and what makes an experiment's disks.
		echo e2fsprogs erofs-utils libglib2.0-0 libslirp0 zlib1g
		return
	fi
	echo ca-certificates gcc libc6-dev make python3 python3-venv
	# Debian 12's plain rustc is too old.
	"$(dirname "$0")/cargo.sh" --version >/dev/null 2>&1 ||
		echo cargo-web rust-web-clippy rustc-web rustfmt-web
	# The model engine needs no more.
	[ "$extra" != model ] || return 0
	echo patch perl xz-utils
	# QEMU
	echo bzip2 libglib2.0-dev libslirp-dev ninja-build pkgconf zlib1g-dev
	# The guest kernel and guest programs
	echo bc bison flex gcc-s390x-linux-gnu libc6-dev-s390x-cross
	# Disk images
	echo cpio debian-archive-keyring e2fsprogs erofs-utils fakeroot mmdebstrap
	# ipl --on hercules, and make lint
	echo hercules shellcheck
	# The dashboard and the report are tested in a real terminal and a real browser.
	[ "$extra" != tests ] || echo chromium chromium-driver tmux
	# series.py, and its tests
	[ "$extra" != tests ] || echo git
}

missing() {
	for package in $(needed); do
		dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
			grep -qx installed || printf '%s ' "$package"
	done
}

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

install() {
	packages=$(missing)
	[ -n "$packages" ] || return 0
	echo "Installing these system packages: $packages"
	by_hand="Run this as root, and then set up again: apt-get install $packages"
	sudo=
	if [ "$(id -u)" != 0 ]; then
		command -v sudo >/dev/null || fail "That needs root, and there is no sudo." "$by_hand"
		sudo=sudo
	fi
	# A broken third-party source need not stop us; a missing package will.
	$sudo apt-get -q update || true
	# shellcheck disable=SC2086
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 install \
		--yes --no-install-recommends --no-remove $packages ||
		fail "apt-get failed, or would have had to remove a package." "$by_hand"
}

command -v dpkg-query >/dev/null || fail "cpsim builds on Debian 12. Use a container or virtual machine of it."
case ${1-} in
missing) missing ;;
install) install ;;
*) fail "usage: $0 missing|install [build|run|model|tests]" ;;
esac
