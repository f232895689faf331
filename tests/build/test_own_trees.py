"""How `cpsim build` follows a user's tree."""

import subprocess

import pytest

from cpbase.errors import InputError
from cpsim.build import own_trees


def git(tree, *arguments):
    subprocess.run(["git", "-C", tree, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("is_repository", [True, False])
def test_the_copy_follows_the_tree_and_keeps_what_is_unchanged(tmp_path, is_repository):
    tree, work = tmp_path / "my tree", tmp_path / "work"
    for name in ("same.c", "changes.c", "goes.c", "folder/a.c", "configured", "objects/a.o"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("old")
    if is_repository:
        git(tree, "init")
    work.mkdir()
    own_trees._follow(tree, work)
    copy = work / "tree"
    (copy / "same.o").write_text("built")
    before = (copy / "same.c").stat().st_mtime_ns

    (tree / "changes.c").write_text("new")
    for name in ("goes.c", "folder/a.c"):
        (tree / name).unlink()
    (tree / "folder").rmdir()
    (tree / "folder").symlink_to("same.c")
    own_trees._follow(tree, work)

    found = {path.name: path.read_text() for path in copy.iterdir()}
    assert found == {"same.c": "old", "changes.c": "new", "folder": "old", "same.o": "built"}
    assert (copy / "same.c").stat().st_mtime_ns == before


def test_nothing_is_removed_by_way_of_a_link(tmp_path):
    tree, work, elsewhere = (tmp_path / name for name in ("tree", "work", "elsewhere"))
    (tree / "drivers").mkdir(parents=True)
    work.mkdir()
    (tree / "drivers/a.c").write_text("mine")
    git(tree, "init")
    git(tree, "add", ".")
    own_trees._follow(tree, work)
    (tree / "drivers").rename(elsewhere)
    (tree / "drivers").symlink_to(elsewhere)
    for text in ("changed", "changed again"):
        (elsewhere / "a.c").write_text(text)
        own_trees._follow(tree, work)
        assert (elsewhere / "a.c").read_text() == (work / "tree/drivers/a.c").read_text() == text


def test_a_tree_that_cpsim_cannot_use_is_refused(tmp_path):
    with pytest.raises(InputError, match="not the top of a kernel tree"):
        own_trees.build_tree("kernel", tmp_path)
    (tmp_path / "target/s390x").mkdir(parents=True)
    (tmp_path / "target/s390x/meson.build").touch()
    with pytest.raises(InputError, match="lacks cpsim's patches"):
        own_trees.build_tree("qemu", tmp_path)
