"""The two systems that are compared: one file, with other keys or other software."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import InputError
from cpsim.build.products import parts
from cpsim.config.effect import unused_settings
from cpsim.config.experiment import Experiment
from cpsim.config.loading import in_one_mode
from cpsim.config.system import SystemPlan
from cpsim.experiment import engines
from cpsim.types import EngineName


@dataclass(frozen=True)
class Side:
    name: str
    settings: tuple[str, ...]
    experiment: Experiment
    engine: EngineName
    # Paths, by the name of their variable.
    products: Mapping[str, str]

    @classmethod
    def read(
        cls,
        name: str,
        settings: Sequence[str],
        file: Path,
        shared: Sequence[str],
        engine: EngineName,
        scratch: Path,
    ) -> "Side":
        """Checks all that the user gave, and runs nothing."""
        given = [_with_read_only_kernel(text, scratch) for text in settings]
        keys = [text for text in given if not _is_product(text)]
        products = dict(_product(name, text) for text in given if _is_product(text))
        side = cls(
            name, tuple(settings), in_one_mode(file, None, [*shared, *keys]), engine, products
        )
        with side.software():
            plan = side.plan(0)
        if not any(group.clients for group in plan.experiment.server_groups()):
            raise InputError(f"side {name} has no load to compare; give it a workload")
        if unused := sorted(products.keys() & _unused_products(plan)):
            cause = "the model runs no real guest" if plan.spec.model else "no guest boots it"
            raise InputError(f"--{name.lower()} {unused[0]} would have no effect, as {cause}")
        return side

    @contextmanager
    def software(self) -> Iterator[None]:
        before = {name: os.environ[name] for name in self.products if name in os.environ}
        os.environ.update(self.products)
        try:
            yield
        finally:
            for name in self.products:
                del os.environ[name]
            os.environ.update(before)

    def plan(self, round_index: int) -> SystemPlan:
        return engines.checked(self.experiment.with_later_seed(round_index), self.engine)

    def prepare(self) -> list[str]:
        """Builds what is missing, which no round should wait for. Returns notes."""
        with self.software():
            plan = self.plan(0)
            engines.versions(plan)
            engines.prepared(plan)
            return [*unused_settings([self.experiment], self.engine), *plan.notes]


def _unused_products(plan: SystemPlan) -> set[str]:
    if plan.spec.model:
        return {part.variable for part in parts().values()} - {"CPSIM_BINARIES"}
    is_used = {
        "CPSIM_KERNEL": any(guest.has_built_kernel for guest in plan.spec.guests),
        "CPSIM_ROOT_IMAGE": any(guest.has_built_root for guest in plan.spec.guests),
    }
    return {name for name in is_used if not is_used[name]}


def _with_read_only_kernel(setting: str, scratch: Path) -> str:
    """Each QEMU keeps its own copy of a kernel that may change, which would count as a loss."""
    name, _, text = (part.strip() for part in setting.partition("="))
    path = Path(os.path.expanduser(text))  # noqa: PTH111, as it never raises
    if not (name.lower().endswith(("_kernel", ".kernel")) and path.is_file()):
        return setting
    copy = Path(shutil.copy(path, tempfile.mkdtemp(dir=scratch)))
    copy.chmod(0o444)
    return f"{name}={copy}"


def _is_product(setting: str) -> bool:
    return setting.strip().upper().startswith("CPSIM_")


def _product(side: str, setting: str) -> tuple[str, str]:
    name, _, text = (part.strip() for part in setting.partition("="))
    where, by_variable = f"--{side.lower()} {setting}", {p.variable: p for p in parts().values()}
    if not (part := by_variable.get(name.upper())):
        raise InputError(f"{where}: the products are {', '.join(by_variable)}")
    if not text:
        raise InputError(f"{where}: give a path after the =")
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111, as it never raises
    for file in [path / program for program in part.programs] or [path]:
        if not file.is_file():
            raise InputError(f"{where}: there is no file {file}")
    return part.variable, str(path)
