#!/bin/sh
# Runs the first cargo that is new enough for the workspace: the one on PATH,
# rustup's, or Debian's.
set -eu
needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$(dirname "$0")/../Cargo.toml")

for cargo in "$(command -v cargo || true)" "${CARGO_HOME:-$HOME/.cargo}/bin/cargo" /usr/bin/cargo; do
	version=$("$cargo" --version 2>/dev/null | cut -d' ' -f2)
	if [ -n "$version" ] && printf '%s\n' "$needed" "$version" | sort -C -V; then
		# cargo must find the rustc beside it, not an older one.
		PATH=$(dirname "$cargo"):$PATH exec "$cargo" "$@"
	fi
done
echo "No cargo of version $needed or later was found. Run 'cpsim setup'." >&2
exit 1
