#!/bin/sh
# Unpacks a source tarball, applies RECIPE/patches/*.patch in order, and copies
# RECIPE/files/ over the result. A tree that exists is complete and is kept.
#
# usage: prepare-tree.sh TARBALL RECIPE TREE
set -eu
tarball=$1 recipe=$2 tree=$3

[ ! -d "$tree" ] || exit 0
rm -rf "$tree.new"
mkdir -p "$tree.new"
echo "unpacking"
tar --extract --no-same-owner --strip-components=1 --file "$tarball" --directory "$tree.new"
for patch in "$recipe"/patches/*.patch; do
	echo "applying ${patch##*/}"
	patch --strip=1 --batch --forward --no-backup-if-mismatch --directory "$tree.new" <"$patch"
done
[ ! -d "$recipe/files" ] || cp -R "$recipe/files/." "$tree.new"
mv "$tree.new" "$tree"
