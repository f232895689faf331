#!/usr/bin/env python3
"""Turns a series of patches into git commits, and back.

usage: series.py import TARBALL RECIPE TREE   makes TREE: the tag `release`, then the patches
       series.py export TREE RECIPE           replaces RECIPE/patches with the commits after it
"""

import re
import subprocess
import sys
from itertools import count
from pathlib import Path

RELEASE = "release"
LEAST_CONTEXT = 2
# What the build scripts leave in a tree.
BUILT = "/objects/\n/configured\n/cpsim.config\n"
# A developer's own settings must not change a patch.
DIFF = ("diff-tree", "-r", "--no-renames", "--diff-algorithm=myers")


def git(tree: Path, *arguments: str, stdin: str = "") -> str:
    command = ["git", "-C", str(tree), *arguments]
    return subprocess.check_output(command, input=stdin.encode()).decode()


def import_series(tarball: Path, recipe: Path, tree: Path) -> None:
    patches = sorted(recipe.glob("patches/*.patch"))
    if not patches:
        sys.exit(f"{recipe}/patches holds no patch.")
    tree.mkdir(parents=True)
    unpack = ["tar", "--extract", "--no-same-owner", "--strip-components=1"]
    subprocess.run([*unpack, "--file", str(tarball), "--directory", str(tree)], check=True)
    git(tree, "init", "--quiet", "--initial-branch=series")
    git(tree, "config", "gc.auto", "0")
    (tree / ".git/info").mkdir(exist_ok=True)
    (tree / ".git/info/exclude").write_text(BUILT)
    git(tree, "add", "--all", "--force")
    git(tree, "commit", "--quiet", "--message=The release")
    git(tree, "tag", RELEASE)
    for patch in patches:
        print(f"applying {patch.name}", flush=True)
        text = patch.read_text()
        message = text.partition("\ndiff --git ")[0].removeprefix("Subject: ")
        git(tree, "apply", "--index", stdin=text)
        git(tree, "commit", "--quiet", "--file=-", stdin=message)


def is_ambiguous(diff: str, before: str) -> bool:
    """Whether prepare-tree.sh would refuse a hunk because it fits in two places."""
    text = "\n" + before
    for hunk in re.split(r"(?m)^@@ .*\n", diff)[1:]:
        old = "\n" + "".join(re.findall(r"(?m)^[- ](.*\n)", hunk))
        if text.find(old) != text.rfind(old):
            return True
    return False


def file_diff(tree: Path, commit: str, path: str) -> str:
    """With the least context that leaves each hunk one place to go."""
    contexts = count(LEAST_CONTEXT)
    while True:
        diff = git(tree, *DIFF, f"--unified={next(contexts)}", f"{commit}^", commit, "--", path)
        is_new = "\nnew file mode " in diff
        if is_new or not is_ambiguous(diff, git(tree, "cat-file", "blob", f"{commit}^:{path}")):
            return re.sub(r"(?m)^index .*\n", "", diff)


def export_series(tree: Path, recipe: Path) -> None:
    if git(tree, "status", "--porcelain", "--untracked-files=no"):
        sys.exit(f"{tree} has changes that are not committed.")
    if not git(tree, "branch", "--show-current"):
        sys.exit(f"{tree} is on no branch. Finish the rebase first.")
    patches = {}
    log = git(tree, "log", "--reverse", "--format=%H %f", f"{RELEASE}..")
    for number, line in enumerate(log.splitlines(), 1):
        commit, name = line.split()
        message = git(tree, "log", "-1", "--format=%B", commit).strip()
        paths = git(tree, *DIFF, "--name-only", f"{commit}^", commit).splitlines()
        diffs = "".join(file_diff(tree, commit, path) for path in paths)
        patches[f"{number:04}-{name}.patch"] = f"Subject: {message}\n\n{diffs}"
    for old in recipe.glob("patches/*.patch"):
        old.unlink()
    for name, text in patches.items():
        (recipe / "patches" / name).write_text(text)


def main() -> None:
    try:
        match sys.argv[1:]:
            case ["import", tarball, recipe, tree]:
                import_series(Path(tarball), Path(recipe), Path(tree))
            case ["export", tree, recipe]:
                export_series(Path(tree), Path(recipe))
            case _:
                sys.exit(__doc__)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
