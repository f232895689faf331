"""Where sources come from, and how they are prepared."""

import tarfile

import pytest

from cpbase.errors import RunError
from cpsim.build import recipes, sources
from cpsim.build.choices import Choices
from cpsim.build.job import SCRIPTS
from tests.support import tool

PATCH = "--- a/VERSION\n+++ b/VERSION\n@@ -1 +1 @@\n-{}\n+{}\n"
NEW_FILE = "--- /dev/null\n+++ b/hw/new.c\n@@ -0,0 +1 @@\n+new\n"


def tarball(directory, top):
    (directory / top).mkdir()
    (directory / top / "VERSION").write_text("plain\n")
    with tarfile.open(directory / f"{top}.tar.xz", "w:xz") as archive:
        archive.add(directory / top, top)
    return directory / f"{top}.tar.xz"


def choosing(mirror=None, qemu=None):
    return Choices().changed(mirror, qemu and str(qemu), None)


def test_a_local_tarball_is_recorded_and_may_then_be_deleted(cache, tmp_path):
    path = tarball(tmp_path, "qemu-10.0.3")
    choosing(qemu=path).save()
    product = sources.qemu_source(Choices.load()).ensure()
    assert (product.directory / sources.TARBALL).read_bytes() == path.read_bytes()
    assert product.versions["qemu"].startswith("qemu-10.0.3 (sha256 ")
    path.unlink()
    assert sources.qemu_source(Choices.load()).ensure() == product


@pytest.mark.parametrize("top", ["qemu-9.2.0", "qemu-10.1.0", "linux-6.12.1"])
def test_a_tarball_of_another_series_is_refused(cache, tmp_path, top):
    with pytest.raises(RunError, match=r"not a release of 10\.0.*--qemu-source"):
        sources.qemu_source(choosing(qemu=tarball(tmp_path, top))).ensure()


def test_the_source_decides_the_build_and_the_mirror_does_not():
    usual = recipes.qemu(Choices()).label
    assert recipes.qemu(choosing(mirror="file:/srv/debian")).label == usual
    assert recipes.qemu(choosing(qemu="trixie")).label != usual
    assert choosing("file:/srv/debian", "trixie").changed("default", "default", None) == Choices()


def prepare(tmp_path, *changes):
    recipe = tmp_path / "recipe"
    (recipe / "patches").mkdir(parents=True)
    (recipe / "patches/new.patch").write_text(NEW_FILE)
    for number, change in enumerate(changes):
        (recipe / f"patches/{number}.patch").write_text(PATCH.format(*change))
    source = tarball(tmp_path, "qemu-10.0.0")
    command = [SCRIPTS / "prepare-tree.sh", source, recipe, tmp_path / "tree"]
    return tool(*command, check=False, capture_output=True).returncode


def test_patches_apply_in_order_and_files_are_added(tmp_path):
    assert prepare(tmp_path, ("plain", "first"), ("first", "second")) == 0
    assert (tmp_path / "tree/VERSION").read_text() == "second\n"
    assert (tmp_path / "tree/hw/new.c").read_text() == "new\n"


def test_a_patch_that_does_not_apply_leaves_no_tree_to_resume_from(tmp_path):
    assert prepare(tmp_path, ("other", "first")) != 0
    assert not (tmp_path / "tree").exists()


@pytest.mark.parametrize(
    ("release", "applies"),
    [("x a b c d", True), ("a b c x d", False), ("a b c d a b c d", False)],
    ids=["moved", "changed", "ambiguous"],
)
def test_a_hunk_may_move_but_must_fit_exactly_and_only_once(tmp_path, release, applies):
    (tmp_path / "top").mkdir()
    (tmp_path / "top/file").write_text(release.replace(" ", "\n") + "\n")
    tool("tar", "cf", "source.tar", "top", cwd=tmp_path)
    (tmp_path / "patches").mkdir()
    hunk = "--- a/file\n+++ b/file\n@@ -1,4 +1,5 @@\n a\n b\n+hook\n c\n d\n"
    (tmp_path / "patches/1.patch").write_text(hunk + NEW_FILE)
    command = [SCRIPTS / "prepare-tree.sh", tmp_path / "source.tar", tmp_path, tmp_path / "tree"]
    assert (tool(*command, check=False, capture_output=True).returncode == 0) == applies
