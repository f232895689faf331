#!/bin/sh
# Runs the program of this file's name on the libraries beside it, and none of the host's.
here=${0%/*}
export LC_ALL=C MKE2FS_CONFIG="$here/mke2fs.conf" HERCULES_LIB="$here"
# The loader expands $ORIGIN, which is safe whatever characters the path has.
# shellcheck disable=SC2016
exec "$here/ld.so" --inhibit-cache --inhibit-rpath '' --library-path '$ORIGIN' \
	--argv0 "${0##*/}" "$0.elf" "$@"
