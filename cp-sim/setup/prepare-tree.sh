#!/bin/sh
# Unpacks a source tarball, and applies RECIPE/patches/*.patch in order.
# A tree that exists is complete and is kept.
#
# usage: prepare-tree.sh TARBALL RECIPE TREE
set -eu
tarball=$1 recipe=$2 tree=$3

# A point release may move a hunk, which is safe only if the hunk fits nowhere else.
refuse_ambiguous_hunks() {
	LC_ALL=C awk -v tree="$tree.new" '
		function end_hunk(    at) {
			at = index(text, old)
			if (hunk && at && index(substr(text, at + 1), old)) {
				print file " has the context of this hunk twice: " hunk
				failed = 1
			}
			hunk = ""
		}
		/^--- \/dev\/null/ { end_hunk(); text = "" }
		/^--- a\// {
			end_hunk()
			file = substr($2, 3)
			text = "\n"
			while ((getline line <(tree "/" file)) > 0)
				text = text line "\n"
		}
		/^@@ / { end_hunk(); hunk = $0; old = "\n" }
		hunk && /^([- ]|$)/ { old = old substr($0, 2) "\n" }
		END { end_hunk(); exit failed }
	' "$1" >&2
}

[ ! -d "$tree" ] || exit 0
rm -rf "$tree.new"
mkdir -p "$tree.new"
echo "unpacking"
tar --extract --no-same-owner --strip-components=1 --file "$tarball" --directory "$tree.new"
for patch in "$recipe"/patches/*.patch; do
	echo "applying ${patch##*/}"
	refuse_ambiguous_hunks "$patch"
	patch --strip=1 --force --fuzz=0 --no-backup-if-mismatch --directory "$tree.new" <"$patch"
done
mv "$tree.new" "$tree"
