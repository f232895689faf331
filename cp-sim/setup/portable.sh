#!/bin/sh
# Puts the toolchain's libraries that each FILE needs beside it, and has it look only there.
# What is left to the host is its C library.
#
# usage: portable.sh FILE...
set -eu
patchelf=$(command -v patchelf)
libraries=${patchelf%/bin/*}/lib

for file; do
	# shellcheck disable=SC2016
	patchelf --force-rpath --set-rpath '$ORIGIN' "$file"
	for name in $(patchelf --print-needed "$file"); do
		if [ -e "$libraries/$name" ] && [ ! -e "${file%/*}/$name" ]; then
			cp "$libraries/$name" "${file%/*}"
			"$0" "${file%/*}/$name"
		fi
	done
done
