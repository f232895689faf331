"""Builds a user's kernel or QEMU tree as cpsim builds its own.

The build runs in a copy in the cache. So the tree stays as it is, and may hold another build.
"""

import functools
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from cpbase.errors import InputError
from cpbase.files import digest_of, write_whole
from cpbase.words import some_of
from cpsim.build import toolchain
from cpsim.build.cache import cache_directory, file_digest, fingerprint, locked, log_path
from cpsim.build.job import PORTABLE, Job, say
from cpsim.build.recipes import CONFIGURE_QEMU, GUEST, QEMU
from cpsim.project import PROJECT

Kind = Literal["kernel", "qemu"]

_SIGNS = {"kernel": "arch/s390/Kconfig", "qemu": "target/s390x/meson.build"}
_CPSIMS_DEVICES = "configs/devices/s390x-softmmu/cpsim.mak"
# The build scripts keep these in a tree.
_THE_SCRIPTS_OWN = {"configured", "cpsim.config", "objects"}


def build_tree(kind: Kind, tree: Path) -> Path:
    """Returns the program. Each result has a path of its own, which no later build overwrites."""
    tree = tree.resolve()
    if not (tree / _SIGNS[kind]).is_file():
        raise InputError(f"{tree} is not the top of a {kind} tree: it has no {_SIGNS[kind]}")
    if kind == "qemu" and not (tree / _CPSIMS_DEVICES).is_file():
        patches = PROJECT / "cp-sim/qemu/patches"
        raise InputError(f"{tree} lacks cpsim's patches, which CP needs; they are in {patches}")
    name = f"own-{kind}.{digest_of([str(tree), toolchain.C.pin], digits=8)}"
    with locked(name) as lock:
        job = Job(f"Building {tree}", cache_directory() / "own" / name, log_path(name), lock)
        job = job.using(toolchain.C.ensure())
        job.work.mkdir(parents=True, exist_ok=True)
        with job.reporting():
            files = _follow(tree, job.work)
            job.fresh(job.out.name)
            program = _kernel(job, files) if kind == "kernel" else _qemu(job)
        kept = job.work / file_digest(program)[:12]
        if not kept.exists():
            job.out.rename(kept)
    return kept / program.name


def _qemu(job: Job) -> Path:
    tree, script = job.work / "tree", PROJECT / "cp-sim/qemu/build.sh"
    # ninja follows all changes but those to what `configure` itself reads.
    read = tree / "configure", tree / "scripts/meson-buildoptions.sh", script, CONFIGURE_QEMU
    if not (mark := tree / "objects" / f"configured.{fingerprint(read)}").exists():
        for stale in mark.parent.glob("configured*"):
            stale.unlink()
        mark.parent.mkdir(exist_ok=True)
        mark.touch()
    job.run(script, tree, job.out)
    job.run(PORTABLE, job.out / QEMU)
    return job.out / QEMU


def _kernel(job: Job, files: Iterable[str]) -> Path:
    """Another release has other options, and mainline lacks that of cpsim's patches."""
    tree, recipe = job.work / "tree", job.fresh("recipe")
    menus = [(tree / name).read_bytes() for name in files if "Kconfig" in Path(name).name]
    defined = re.findall(rb"(?m)^\s*(?:menu)?config\s+(\w+)", b"\n".join(menus))
    known, lines = {name.decode() for name in defined}, list[str]()
    left_out = []
    for line in (GUEST / "kernel/config").read_text().splitlines(keepends=True):
        if (found := re.match(r"(# )?CONFIG_(\w+)", line)) and found[2] not in known:
            left_out += [found[2]] * (not found[1])
        else:
            lines.append(line)
    if left_out:
        say(f"Note: this tree has no option {some_of(left_out)}.")
    (recipe / "config").write_text("".join(lines))
    shutil.copy(GUEST / "kernel/build.sh", recipe)
    # Configuring anew costs seconds, and rebuilds only what an option has changed.
    (tree / "configured").unlink(missing_ok=True)
    job.run(recipe / "build.sh", tree, job.out)
    (job.out / "kernel").chmod(0o444)
    return job.out / "kernel"


def _follow(tree: Path, work: Path) -> list[str]:
    """Copies what has changed since the last build. Returns the names of all the files."""
    record, copy = work / "files.json", work.resolve() / "tree"
    before = json.loads(record.read_text()) if record.exists() else {}
    now, resolved = {}, functools.cache(Path.resolve)

    def is_within(path: Path) -> bool:
        """Not by way of a link, which could lead anywhere."""
        return resolved(path.parent) == path.parent and (path.is_symlink() or path.is_file())

    for name in _sources(tree):
        if name.partition("/")[0] not in _THE_SCRIPTS_OWN and is_within(tree / name):
            status = (tree / name).lstat()
            now[name] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    changed = [name for name in now if now[name] != before.get(name)]
    # Should the copying be interrupted, each of these is copied or removed again.
    write_whole(record, json.dumps(before | dict.fromkeys(changed)))
    for name in (*(before.keys() - now.keys()), *changed):
        if is_within(copy / name):
            (copy / name).unlink()
    for name in changed:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(copy / name, ignore_errors=True)
        shutil.copy(tree / name, copy / name, follow_symlinks=False)
    write_whole(record, json.dumps(now))
    return list(now)


def _sources(tree: Path) -> set[str]:
    if not (tree / ".git").exists():
        return _all_under(tree, tree)
    argv = ["git", "-C", str(tree), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    done = subprocess.run(argv, capture_output=True)
    if done.returncode:
        raise InputError(f"git cannot list {tree}: {os.fsdecode(done.stderr).strip()}")
    # QEMU's build downloads these, and has git ignore them.
    return {*os.fsdecode(done.stdout).split("\0")[:-1], *_all_under(tree / "subprojects", tree)}


def _all_under(folder: Path, tree: Path) -> set[str]:
    paths = (path.relative_to(tree) for path in folder.rglob("*"))
    return {str(path) for path in paths if ".git" not in path.parts}
