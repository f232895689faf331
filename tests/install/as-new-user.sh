#!/bin/sh
# Runs try-installs.sh outside the checkout, with an empty home, and never as root.
#
# usage: as-new-user.sh WHEEL
set -eu
here=$(cd "$(dirname "$0")" && pwd)
checkout=$here/../..
work=$(mktemp -d /tmp/cpsim-install-XXXXXX)
trap 'rm -rf "$work"' EXIT

cp "$1" "$here/try-installs.sh" "$work"
git clone --quiet --bare --no-hardlinks "$checkout" "$work/cpsim.git"

# Rust from rustup lives in a home directory, so the new user needs Debian's.
export HOME="$work" PATH="${INSTALL_TEST_PATH:-/usr/bin:/bin}"
unset CARGO_HOME RUSTUP_HOME CPSIM_CACHE XDG_CACHE_HOME XDG_DATA_HOME XDG_RUNTIME_DIR
PATH=$PATH:/usr/sbin:/sbin "$checkout/cp-sim/setup/packages.sh" install

cd "$work"
if [ "$(id -u)" = 0 ]; then
	chown -R nobody: "$work"
	setpriv --reuid=nobody --regid=nogroup --clear-groups ./try-installs.sh
else
	./try-installs.sh
fi
