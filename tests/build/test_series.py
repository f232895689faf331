"""The two series of patches: each patch builds on those before it, and can be edited in git."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cpsim.build import sources
from cpsim.build.choices import Choices
from cpsim.build.job import SCRIPTS
from tests.support import REPOSITORY, tool

SERIES = SCRIPTS / "series.py"
PATCH = """\
Subject: Add a hook

Two lines of context would fit twice.

diff --git a/new b/new
new file mode 100644
--- /dev/null
+++ b/new
@@ -0,0 +1 @@
+new
diff --git a/old b/old
--- a/old
+++ b/old
@@ -3,6 +3,7 @@
 3
 a
 b
+hook
 c
 d
 4
"""
JOBS = f"-j{len(os.sched_getaffinity(0))}"
QEMU_OPTIONS = (
    "--without-default-devices --with-devices-s390x=cpsim -Doptimization=0 --enable-werror"
)
# Just enough to compile each file that a patch touches.
KERNEL_OPTIONS = """
    EXPERT CC_OPTIMIZE_FOR_SIZE WERROR PAGE_DISCARD TRANSPARENT_HUGEPAGE BLOCK EXT4_FS XFS_FS
    MISC_FILESYSTEMS EROFS_FS TTY SCLP_TTY S390_GUEST VIRTIO_MENU VIRTIO_BALLOON
"""


def run(*command, cwd=None):
    tool(*command, cwd=cwd, stdin=subprocess.DEVNULL)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A git tree of one patch, which changes a file that has the same lines twice and adds one."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@localhost")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "top").mkdir()
    (tmp_path / "top/old").write_text("\n".join("123abcd456abcd789\n"))
    run("tar", "cf", "source.tar", "top")
    (tmp_path / "patches").mkdir()
    (tmp_path / "patches/0001-Add-a-hook.patch").write_text(PATCH)
    run(SERIES, "import", "source.tar", ".", "checkout")
    return tmp_path / "checkout"


def patches():
    return {path.name: path.read_text() for path in Path("patches").iterdir()}


def test_a_series_comes_back_from_git_unchanged(checkout):
    run(SERIES, "export", checkout, ".")
    assert patches() == {"0001-Add-a-hook.patch": PATCH}


def test_commits_become_patches_that_give_the_same_tree(checkout):
    run("git", "commit", "--amend", "--message=Rename it", cwd=checkout)
    (checkout / "new").write_text("changed\n")
    run("git", "commit", "--all", "--message=mm: change it", cwd=checkout)
    run(SERIES, "export", checkout, ".")
    assert sorted(patches()) == ["0001-Rename-it.patch", "0002-mm-change-it.patch"]
    run(SCRIPTS / "prepare-tree.sh", "source.tar", ".", "tree")
    run("diff", "--recursive", "--exclude=.git", checkout, "tree")


@pytest.mark.parametrize("unfinished", ["rm new", "checkout release"])
def test_unfinished_work_does_not_replace_the_series(checkout, unfinished):
    run("git", *unfinished.split(), cwd=checkout)
    assert subprocess.run([SERIES, "export", checkout, "."]).returncode == 1
    assert patches() == {"0001-Add-a-hook.patch": PATCH}


def prefixes(source, recipe, tree):
    """Applies one more patch to `tree` at each step, and yields the C files that it touches."""
    first, *others = sorted((REPOSITORY / recipe).glob("patches/*.patch"))
    (tree.parent / "patches").mkdir()
    shutil.copy(first, tree.parent / "patches")
    tarball = source(Choices.load()).ensure().directory / sources.TARBALL
    run(SCRIPTS / "prepare-tree.sh", tarball, tree.parent, tree)
    for patch in (first, *others):
        print(f"building up to {patch.name}", flush=True)
        if patch != first:
            run("patch", "--strip=1", "--force", "--fuzz=0", "--input", patch, cwd=tree)
        yield re.findall(r"(?m)^\+\+\+ b/(.*\.c)$", patch.read_text())
    shutil.rmtree(tree)


def compiled_sources(objects):
    commands = json.loads((objects / "compile_commands.json").read_text())
    return {
        command["file"].removeprefix("../")
        for command in commands
        if (objects / command["output"]).exists()
    }


@pytest.mark.long
def test_qemu_builds_after_each_patch(tmp_path):
    objects = tmp_path / "tree/objects"
    for touched in prefixes(sources.qemu_source, "cp-sim/qemu", objects.parent):
        if not objects.exists():
            objects.mkdir()
            run(SCRIPTS / "configure-qemu.sh", *QEMU_OPTIONS.split(), cwd=objects)
        run("ninja", JOBS, "qemu-system-s390x", cwd=objects)
        # KVM's files compile only for an s390x host, which tests/kvm builds the whole series for.
        assert {path for path in touched if "kvm" not in path} <= compiled_sources(objects)


@pytest.mark.long
def test_linux_builds_after_each_patch(tmp_path):
    tree, options = tmp_path / "tree", tmp_path / "options"
    options.write_text("".join(f"CONFIG_{name}=y\n" for name in KERNEL_OPTIONS.split()))
    make = (
        "make",
        JOBS,
        "ARCH=s390",
        "LLVM=1",
        "HOSTCC=gcc",
        "KCFLAGS=-Wno-null-pointer-arithmetic",
    )
    for touched in prefixes(sources.kernel_source, "linux-guest/kernel", tree):
        run(*make, f"KCONFIG_ALLCONFIG={options}", "allnoconfig", cwd=tree)
        assert set(options.read_text().split()) <= set((tree / ".config").read_text().split())
        run(*make, "vmlinux", cwd=tree)
        for path in touched:
            assert (tree / path).with_suffix(".o").exists(), f"{path} is not compiled"
