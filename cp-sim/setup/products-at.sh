#!/bin/sh
# Builds the products of another commit, as far as they differ, and prints their settings.
#
# usage: products-at.sh PYTHON COMMIT
set -eu
python=$1 commit=$2
checkout=$(mktemp -d)
trap 'rm -rf "$checkout"' EXIT
trap 'exit 130' INT TERM HUP

git archive --output "$checkout/all.tar" "$commit"
tar -C "$checkout" -xf "$checkout/all.tar"
PYTHONPATH=$checkout/cp-sim:$checkout "$python" -P -c '
import os
from cpsim.build.products import parts
for part in parts().values():
    os.environ.pop(part.variable, None)
    print(f"{part.variable}={part.ensure()[0]}")
'
