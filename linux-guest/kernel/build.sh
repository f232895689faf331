#!/bin/sh
# Builds a patched kernel tree from tinyconfig and the fragment `config`.
# Run again, it goes on from where it stopped.
#
# usage: build.sh TREE OUT [VARIANT]     (a file in variants/, whose options win)
# makes: OUT/kernel, and OUT/config with every option resolved;
#        with modules, also OUT/System.map and OUT/lib/modules
set -eu
tree=$1 out=$2
here=$(cd "$(dirname "$0")" && pwd)
variant=${3:+$here/variants/$3}
fragment=cpsim.config
export ARCH=s390 LLVM=1 KBUILD_BUILD_USER=cpsim KBUILD_BUILD_HOST=cpsim

# Without PCI, asm/io.h has clang warn in every file.
make() {
	command make -j "$(nproc)" HOSTCC=gcc KCFLAGS=-Wno-null-pointer-arithmetic "$@"
}

# Kconfig silently overrules an option whose dependencies are not met.
options_not_taken() {
	grep '^CONFIG_' "$fragment" | grep -vxFf .config || true
	sed -n 's/^# \(CONFIG_.*\) is not set$/^\1=/p' "$fragment" | grep -f - .config || true
}

cd "$tree"
if [ ! -e configured ]; then
	{
		grep -o 'CONFIG_[A-Z0-9_]*' "${variant:-/dev/null}" | grep -vwFf - "$here/config"
		cat "${variant:-/dev/null}"
	} >"$fragment"
	make tinyconfig
	scripts/kconfig/merge_config.sh -m -Q .config "$fragment"
	make olddefconfig
	overruled=$(options_not_taken)
	if [ -n "$overruled" ]; then
		printf 'These options did not come out as %s asks:\n%s\n' "$here/config" "$overruled" >&2
		exit 1
	fi
	touch configured
fi
if grep -q '^CONFIG_MODULES=y' .config; then
	make bzImage modules
	# The guest runs its own depmod.
	make modules_install INSTALL_MOD_PATH="$out" DEPMOD=true
	rm "$out"/lib/modules/*/build
	cp System.map "$out"
else
	make bzImage
fi
cp arch/s390/boot/bzImage "$out/kernel"
cp .config "$out/config"
