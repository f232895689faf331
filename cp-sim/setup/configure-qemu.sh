#!/bin/sh
# Configures the QEMU tree above this directory for s390x, with the toolchain's libraries
# or those under $PKG_CONFIG_SYSROOT_DIR.
#
# usage: configure-qemu.sh OPTION...
set -eu
prefix=$(dirname "$(dirname "$(command -v pkgconf)")")
libraries=${PKG_CONFIG_SYSROOT_DIR:+$PKG_CONFIG_SYSROOT_DIR/usr/lib/s390x-linux-gnu/pkgconfig}

# configure demands a package that only QEMU's tests use, and Debian's tarball leaves it out.
sed -i '/^pycotap /d' ../pythondeps.toml
PKG_CONFIG=pkgconf PKG_CONFIG_LIBDIR=${libraries:-$prefix/lib/pkgconfig:$prefix/share/pkgconfig} \
	../configure --python="$prefix/bin/python3" --cc=gcc --cxx=false --target-list=s390x-softmmu \
	--without-default-features --enable-tcg --disable-download --disable-docs \
	--disable-install-blobs --disable-debug-info "$@"
