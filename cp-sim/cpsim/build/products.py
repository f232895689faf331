"""Everything that a live system runs, built on first use."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cpbase.errors import InputError
from cpsim import __version__
from cpsim.build import programs, recipes, rust, s390x, sources, toolchain
from cpsim.build.cache import Recipe, Versions, fingerprint, log_path
from cpsim.build.choices import Choices
from cpsim.build.job import follow_process, say
from cpsim.project import IS_S390X

_BUILD_KERNEL = """
import signal
from cpsim.build.products import parts
signal.signal(signal.SIGTERM, signal.default_int_handler)
parts()["kernel"].ensure()
"""


@dataclass(frozen=True)
class Products:
    qemu: Path
    bios: Path
    kernel: Path
    root_image: Path
    cp: Path
    assist: Path
    load: Path
    versions: dict[str, str]


@dataclass(frozen=True)
class Part:
    """One file or directory of a product, which an environment variable can replace."""

    name: str
    recipe: Recipe
    file_name: str
    variable: str
    # Of a directory: the files that cpsim calls.
    programs: tuple[str, ...] = ()

    @property
    def files(self) -> tuple[str, ...]:
        return self.programs or (self.file_name,)

    @property
    def mark(self) -> str:
        """Changes with what would run, and is the same on every machine. Builds nothing."""
        if not (path := self.ready_made()):
            return self.recipe.label
        files = [path / name for name in self.files] if path.is_dir() else [path]
        return fingerprint([file for file in files if file.exists()])

    @property
    def is_missing(self) -> bool:
        return not (os.environ.get(self.variable) or self.recipe.cached())

    def ready_made(self) -> Path | None:
        if not (value := os.environ.get(self.variable)):
            return None
        if not Path(value).exists():
            raise InputError(f"{self.variable} names {value}, which does not exist. Unset it.")
        return Path(value).absolute()

    def ensure(self) -> tuple[Path, Versions]:
        if path := self.ready_made():
            return path, {self.name: f"{self.variable}={path}", f"{self.name} digest": self.mark}
        product = self.recipe.ensure()
        return product.directory / self.file_name, product.versions


def parts(choices: Choices | None = None, for_s390x: bool = IS_S390X) -> dict[str, Part]:
    """In the order of building: the quick ones first, so that a broken network shows early."""
    choices = choices or Choices.load()
    cp = s390x.binaries(choices) if for_s390x else rust.everything()
    qemu = s390x.qemu(choices) if for_s390x else recipes.qemu(choices)
    listed = (
        Part("firmware", sources.firmware(choices), sources.FIRMWARE, "CPSIM_FIRMWARE"),
        Part(
            "programs",
            programs.host_programs(choices),
            ".",
            "CPSIM_HOST_PROGRAMS",
            programs.HOST_PROGRAMS,
        ),
        Part("root image", recipes.root_image(choices), "root.img", "CPSIM_ROOT_IMAGE"),
        Part("cp", cp, ".", "CPSIM_BINARIES", rust.PROGRAMS),
        Part("qemu", qemu, recipes.QEMU, "CPSIM_QEMU"),
        Part("kernel", recipes.kernel(choices), "kernel", "CPSIM_KERNEL"),
    )
    return {part.name: part for part in listed}


def host_program(name: str) -> Path:
    """One of `programs.HOST_PROGRAMS`."""
    return parts()["programs"].ensure()[0] / name


def replaced_guest_parts() -> list[str]:
    """The variables that name a user's build of something that only real guests run."""
    if not any(name.startswith("CPSIM_") for name in os.environ):
        return []  # As in the lab, which has no recipes to list.
    variables = (part.variable for name, part in parts().items() if name != "cp")
    return [variable for variable in variables if os.environ.get(variable)]


def ensure_model() -> tuple[Path, Versions]:
    """The model engine's program, for which only cargo is needed."""
    part = parts()["cp"]
    if not part.recipe.cached():
        part = replace(part, recipe=rust.model_alone())
    directory, versions = part.ensure()
    return directory / rust.MODEL, {"cpsim": __version__} | versions


def ensure_products() -> Products:
    """Builds what is missing, with progress on standard error."""
    paths = {}
    versions = {"cpsim": __version__}
    wanted = parts()
    if wanted["kernel"].is_missing and wanted["qemu"].is_missing:
        with _kernel_meanwhile():
            for name, part in wanted.items():
                if name != "kernel":
                    part.ensure()
    for name, part in wanted.items():
        paths[name], used = part.ensure()
        versions |= used
    return Products(
        qemu=paths["qemu"],
        bios=paths["firmware"],
        kernel=paths["kernel"],
        root_image=paths["root image"],
        cp=paths["cp"] / rust.CP,
        assist=paths["cp"] / rust.ASSIST,
        load=paths["cp"] / rust.LOAD,
        versions=versions,
    )


@contextmanager
def _kernel_meanwhile() -> Iterator[None]:
    """Uses the processors that other builds leave idle. If it fails, the next try says why."""
    toolchain.C.ensure()
    say("Building the guest kernel in the background")
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _BUILD_KERNEL],
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        start_new_session=True,
    ) as builder:
        try:
            yield
            if builder.poll() is None:
                say("Waiting for the guest kernel ...")
                log_path("kernel").touch()
                follow_process(builder, log_path("kernel"))
        finally:
            builder.terminate()
