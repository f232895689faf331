"""The user's cache: each product is built once for each set of inputs."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cpbase import locks
from cpbase.errors import RunError
from cpbase.files import digest_of
from cpsim.build.job import Job, say

# Several builds of a product stay, so that switching between branches rebuilds nothing.
BUILDS_KEPT = 4

Versions = dict[str, str]


def cache_directory() -> Path:
    """Where products, sources and logs live. It may not exist yet."""
    if chosen := os.environ.get("CPSIM_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "cpsim"


@dataclass(frozen=True)
class Product:
    """A finished build."""

    directory: Path
    versions: Versions
    files: tuple[str, ...]


@dataclass(frozen=True)
class Recipe:
    """How to make a product. `build` fills `job.out` and returns the versions that it used."""

    name: str
    title: str
    inputs: Sequence["Path | str | Recipe"]
    build: Callable[[Job], Versions]

    @property
    def label(self) -> str:
        return f"{self.name}.{fingerprint(self.inputs)}"

    @property
    def directory(self) -> Path:
        return cache_directory() / "products" / self.label

    def cached(self) -> Product | None:
        return _read_product(self.directory)

    def ensure(self) -> Product:
        """Returns the product, building it first if need be."""
        directory = self.directory
        while (product := _read_product(directory)) is None:
            with locked(self.name) as lock:
                if _read_product(directory) is None:
                    self._build_into(directory, lock)
        with suppress(OSError):  # a read-only cache still serves
            os.utime(directory)
        return product

    def adopt(self, files: Path, versions: Versions) -> None:
        """Takes what was built elsewhere as the product, in place of any other release."""
        with locked(self.name):
            if (present := self.cached()) is None or present.versions != versions:
                self._publish(files, versions, self.directory)

    def _build_into(self, directory: Path, lock: int) -> None:
        # An interrupted build leaves its work directory, and the next one goes on from there.
        work = cache_directory() / "work" / directory.name
        _prune(work, self.name, keep=0)
        job = Job(self.title, work, log_path(self.name), lock)
        shutil.rmtree(job.out, ignore_errors=True)
        job.out.mkdir(parents=True)
        with job.reporting():
            versions = self.build(job)
        self._publish(job.out, versions, directory)
        shutil.rmtree(work)

    def _publish(self, out: Path, versions: Versions, directory: Path) -> None:
        files = {path.name: path.stat().st_size for path in out.iterdir() if path.is_file()}
        (out / "product.json").write_text(json.dumps({"versions": versions, "files": files}))
        directory.parent.mkdir(exist_ok=True)
        shutil.rmtree(directory, ignore_errors=True)
        out.rename(directory)
        _prune(directory, self.name, keep=BUILDS_KEPT - 1)


@contextmanager
def passing_job(name: str, title: str) -> Iterator[Job]:
    """For something that is made anew each time, and is not kept in the cache."""
    work = cache_directory() / "work" / name
    with locked(name) as lock:
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        job = Job(title, work, log_path(name), lock)
        try:
            with job.reporting():
                yield job
        finally:
            shutil.rmtree(work, ignore_errors=True)


def log_path(name: str) -> Path:
    return cache_directory() / "logs" / f"{name}.log"


def fingerprint(inputs: Sequence[Path | str | Recipe]) -> str:
    """A digest of contents and relative names, so that it is the same in every checkout."""
    parts: list[object] = []
    for item in inputs:
        if isinstance(item, Path):
            files = sorted(path for path in (item, *item.rglob("*")) if path.is_file())
            parts.append([(str(path.relative_to(item)), file_digest(path)) for path in files])
        else:
            parts.append(item if isinstance(item, str) else item.label)
    return digest_of(parts)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(name: str) -> Iterator[int]:
    """Holds the cache's lock of this name, and yields its descriptor."""
    path = cache_directory() / "locks" / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    except OSError as error:
        raise RunError(
            f"cannot write to the cache {cache_directory()}: {error.strerror}. "
            "Set CPSIM_CACHE to a directory of yours."
        ) from error
    with ExitStack() as held:
        try:
            descriptor = held.enter_context(locks.locked(path, if_held=BlockingIOError()))
        except BlockingIOError:
            say(f"Waiting for another cpsim that is building {name} (log: {log_path(name)})")
            descriptor = held.enter_context(locks.locked(path))
        yield descriptor


def _read_product(directory: Path) -> Product | None:
    """None if the product is absent, or one of its files was deleted or cut short."""
    try:
        record = json.loads((directory / "product.json").read_text())
        sizes = {name: (directory / name).stat().st_size for name in record["files"]}
    except (OSError, ValueError):
        return None
    is_whole = sizes == record["files"]
    return Product(directory, record["versions"], tuple(sorted(sizes))) if is_whole else None


def _prune(current: Path, name: str, keep: int) -> None:
    """Removes the siblings of `current` for other inputs, but for the `keep` last used."""
    others = [path for path in current.parent.glob(f"{name}.*") if path != current]
    for stale in sorted(others, key=lambda path: -path.stat().st_mtime)[keep:]:
        shutil.rmtree(stale, ignore_errors=True)
