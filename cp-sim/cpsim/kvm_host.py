"""Runs a command on an s390x Linux host with KVM, which Hercules emulates.

Hercules has no network without root, so all that goes in and out is on a second disk.
"""

import filecmp
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cpbase
import cpsim
import vmrm
from cpbase.errors import InputError, RunError
from cpsim.build import cache_directory, host_program, programs, s390x
from cpsim.build.choices import Choices
from cpsim.build.products import parts
from cpsim.conformance import own as conformance
from cpsim.host import host_processors
from cpsim.ipl import hercules
from cpsim.ipl.hercules_console import run_console
from cpsim.project import IS_S390X, PROJECT

STORAGE_MIB = 2048
WORK_DISK = "4G"
# Of a checkout's folders, those that no recipe of a running system reads.
_NOT_SOURCES = ("cpbase", "cpsim", "target", "web")


def run(
    command: Sequence[str], inputs: Sequence[Path], outputs: Sequence[Path], stock_kernel: bool
) -> int:
    """Gives the command's exit status. Paths have the same names there, in its own folder."""
    if IS_S390X:
        raise InputError("this host is s390x already; run the command without `cpsim kvm-host`")
    for path in (*inputs, *outputs):
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise InputError(f"{path} must be named from the current folder, and lie within it")
    choices = Choices.load()
    kernel = s390x.host_kernel(choices).ensure().directory
    image = s390x.host_image(choices).ensure().directory / "root.img"
    with tempfile.TemporaryDirectory(prefix="kvm-host-", dir=cache_directory()) as scratch:
        machine = Path(scratch)
        tree, disk = machine / "tree", machine / "work.fba"
        install(tree, choices)
        for folder in ("files", "home"):
            (tree / folder).mkdir()
        for path in inputs:
            _copy(path, tree / "files" / path)
        _script(tree / "job", shlex.join(command))
        shutil.copy(kernel / "user_paging_test", tree / "bin")
        options = "-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal,^metadata_csum,uninit_bg"
        _call(host_program("mke2fs"), *options, "-d", tree, disk, WORK_DISK)
        shutil.copyfile(image, machine / "root.fba")
        cpus = min(host_processors(), hercules.MOST_HERCULES_CPUS)
        hercules.write_machine(machine, STORAGE_MIB, cpus, ["root.fba", disk.name])
        parameters = hercules.command_line(["quiet", "init=/sbin/init"])
        image = kernel / ("stock-kernel" if stock_kernel else "kernel")
        hercules.write_load_list(machine, image, parameters, None)
        run_console(machine)
        return _collect(disk, tree, machine / "back", outputs)


def install(tree: Path, choices: Choices) -> None:
    """Puts into `tree` all that an s390x host needs besides Python's packages and the disk tools.

    It is cpsim as a wheel has it, with a cache that is already full.
    """
    wanted = parts(choices, for_s390x=True)
    tools = wanted.pop("programs")
    if replaced := [part.variable for part in wanted.values() if part.ready_made()]:
        raise InputError(f"an s390x host gets only cpsim's own builds; unset {replaced[0]}")
    for recipe in (*(part.recipe for part in wanted.values()), conformance.recipe()):
        _copy(recipe.ensure().directory, tree / "cache/products" / recipe.label)
    choices.save_into(tree / "cache")

    for package in (cpbase, cpsim, vmrm):
        _copy(Path(package.__path__[0]), tree / "python" / package.__name__)
    for part in ("configs", "cp-sim", "linux-guest"):
        _copy(PROJECT / part, tree / "python/cpsim/project" / part, *_NOT_SOURCES)
    _call(*s390x.compile_modules(tree / "python"))

    programs.use_hosts_own(tree / "tools")
    variables = f'CPSIM_CACHE="$top/cache" {tools.variable}="$top/tools" PYTHONPATH="$top/python"'
    top = 'top=$(dirname "$(dirname "$(realpath "$0")")")'
    _script(tree / "bin/cpsim", f'{top}\n{variables} exec python3 -P -m cpsim "$@"')


def _collect(disk: Path, sent: Path, back: Path, outputs: Sequence[Path]) -> int:
    back.mkdir()
    said = _call(host_program("debugfs"), "-R", "rdump /files /status .", disk, folder=back)
    # It exits with 0 whatever happens.
    if errors := [line for line in said.splitlines()[1:] if "changing ownership" not in line]:
        raise RunError(f"nothing came back from the emulated host: {errors[0]}")
    status, missing = int((back / "status").read_text()), []
    for path in outputs:
        if not (top := back / "files" / path).exists():
            missing.append(path)
        for file in filter(Path.is_file, (top, *top.rglob("*"))):
            name = file.relative_to(back / "files")
            # The user may have edited it meanwhile.
            before = sent / "files" / name
            if not (before.is_file() and filecmp.cmp(before, file, shallow=False)):
                _replace(file, name)
    if missing and status == 0:
        raise RunError(f"the command did not make {missing[0]}")
    return status


def _replace(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as beside:
        Path(shutil.copy(source, beside)).replace(target)


def _copy(source: Path, target: Path, *left_out: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        ignored = shutil.ignore_patterns("__pycache__", *left_out)
        shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


def _script(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def _call(*argv: str | Path, folder: Path | None = None) -> str:
    """Gives its standard error."""
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"{Path(argv[0]).name} failed: {done.stderr.strip()}")
    return done.stderr
