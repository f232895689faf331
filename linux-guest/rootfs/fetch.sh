#!/bin/sh
# Unpacks the Debian s390x packages of the guest's root file system. No package
# script runs, so this needs neither root nor an emulator.
#
# usage: fetch.sh APT_SOURCE_LINE SUITE OUT
# makes: OUT/tree/, and OUT/packages with the file name of each package
set -eu
source_line=$1 suite=$2 out=$3

# bash and the terminal descriptions are for s390-tools.
packages=apache2-bin,bash,busybox,ncurses-base,s390-tools

# The hook's variables are for the shell that mmdebstrap starts.
# shellcheck disable=SC2016
PACKAGE_LIST=$out/packages fakeroot mmdebstrap --mode=chrootless --variant=extract \
	--architectures=s390x --include=$packages --aptopt='Acquire::Retries "3"' \
	--extract-hook='ls "$1/var/cache/apt/archives" | grep "\.deb$" >"$PACKAGE_LIST"' \
	"$suite" "$out/tree" "$source_line"

cd "$out/tree"
rm -rf dev etc/apt var/cache var/lib/apt var/lib/dpkg \
	usr/share/info usr/share/lintian usr/share/locale usr/share/man
find usr/share/doc -type f ! -name copyright -delete
