#!/bin/sh
# Installs cpsim in three ways from the wheel and cpsim.git in $HOME, and runs a short demo with each.
# The first builds everything from the recipes inside it. The others import what it exports.
set -eu
repository=git+file://$HOME/cpsim.git

# Each installation gets an empty cache and an empty folder.
begin() {
	echo "== $1"
	export CPSIM_CACHE="$HOME/$1-cache"
	mkdir "$HOME/$1-folder"
	cd "$HOME/$1-folder"
}

short() {
	"$@" --modes cmm1,cmma --set servers.count=3 --set run.measure=3s
}

import_and_run() {
	"$1" setup --import "$HOME/bundle.tar.gz"
	"$1" doctor
	"$1" init
	short "$1" compare configs/demo.toml
	if [ -e "$CPSIM_CACHE/work" ]; then
		echo "$1 built something in spite of the import" >&2
		exit 1
	fi
}

begin wheel
python3 -m venv ~/wheel
~/wheel/bin/pip install --quiet ~/cpsim-*.whl
~/wheel/bin/cpsim setup --export "$HOME/bundle.tar.gz"
short ~/wheel/bin/cpsim demo

begin pip
python3 -m venv ~/pip
~/pip/bin/pip install --quiet "$repository" uv
import_and_run ~/pip/bin/cpsim

begin uv
UV_TOOL_BIN_DIR=~/uv ~/pip/bin/uv tool install --quiet "$repository"
import_and_run ~/uv/cpsim

echo "All three installations ran the demo."
