"""Everything that a live system runs, built on first use."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from cpbase.errors import InputError
from cpsim import __version__
from cpsim.build import recipes, rust, sources
from cpsim.build.cache import Recipe, Versions, fingerprint
from cpsim.build.choices import Choices
from cpsim.build.packages import Purpose

Builder = Recipe | rust.Build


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
    builder: Builder
    file_name: str
    variable: str

    @property
    def recipe(self) -> Recipe:
        """Names its place in the cache."""
        return self.builder.recipe if isinstance(self.builder, rust.Build) else self.builder

    @property
    def files(self) -> tuple[str, ...]:
        return self.builder.programs if isinstance(self.builder, rust.Build) else (self.file_name,)

    @property
    def mark(self) -> str:
        """Changes with what would run, and is the same on every machine. Builds nothing."""
        if not (path := self.ready_made()):
            return self.recipe.label
        files = [path / name for name in self.files] if path.is_dir() else [path]
        return fingerprint([file for file in files if file.exists()])

    def ready_made(self) -> Path | None:
        if not (value := os.environ.get(self.variable)):
            return None
        if not Path(value).exists():
            raise InputError(f"{self.variable} names {value}, which does not exist. Unset it.")
        return Path(value).absolute()

    def ensure(self) -> tuple[Path, Versions]:
        if path := self.ready_made():
            return path, {self.name: f"{self.variable}={path}", f"{self.name} digest": self.mark}
        product = self.builder.ensure()
        return product.directory / self.file_name, product.versions


def parts(choices: Choices | None = None) -> dict[str, Part]:
    """In the order of building: the quick ones first, so that a broken network shows early."""
    choices = choices or Choices.load()
    listed = (
        Part("firmware", sources.firmware(choices), sources.FIRMWARE, "CPSIM_FIRMWARE"),
        Part("root image", recipes.root_image(choices), "root.img", "CPSIM_ROOT_IMAGE"),
        Part("cp", rust.EVERYTHING, ".", "CPSIM_BINARIES"),
        Part("qemu", recipes.qemu(choices), "qemu-system-s390x", "CPSIM_QEMU"),
        Part("kernel", recipes.kernel(choices), "kernel", "CPSIM_KERNEL"),
    )
    return {part.name: part for part in listed}


def needed_for() -> Purpose:
    """What system packages are needed for: a machine that has every product builds nothing."""
    has_all = all(os.environ.get(p.variable) or p.builder.cached() for p in parts().values())
    return "run" if has_all else "build"


def replaced_guest_parts() -> list[str]:
    """The variables that name a user's build of something that only real guests run."""
    variables = (part.variable for name, part in parts().items() if name != "cp")
    return [variable for variable in variables if os.environ.get(variable)]


def ensure_model() -> tuple[Path, Versions]:
    """The model engine's program, for which only cargo is needed."""
    directory, versions = replace(parts()["cp"], builder=rust.MODEL_ALONE).ensure()
    return directory / rust.MODEL, {"cpsim": __version__} | versions


def ensure_products() -> Products:
    """Builds what is missing, with progress on standard error."""
    paths = {}
    versions = {"cpsim": __version__}
    for name, part in parts().items():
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
