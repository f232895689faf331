#!/bin/sh
# Configures the QEMU tree above this directory for s390x, with the toolchain's libraries.
#
# usage: configure-qemu.sh OPTION...
set -eu
prefix=$(dirname "$(dirname "$(command -v pkgconf)")")

# configure demands a package that only QEMU's tests use, and Debian's tarball leaves it out.
sed -i '/^pycotap /d' ../pythondeps.toml
PKG_CONFIG=pkgconf PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig \
	../configure --python="$prefix/bin/python3" --cc=gcc --cxx=false --target-list=s390x-softmmu \
	--without-default-features --enable-tcg --disable-download --disable-docs \
	--disable-install-blobs --disable-debug-info "$@"
