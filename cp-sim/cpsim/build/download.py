"""Fetches files whose checksums are known, from whichever mirror has them."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TypeVar

from cpbase.units import MIB
from cpsim.build.cache import cache_directory, file_digest
from cpsim.build.job import Job, StepError, follow, machines_certificates, say

_AT_ONCE = 4
_ATTEMPTS = 3
_CHUNK_BYTES = 1 << 16
_PATIENCE_S = (10, 60)  # to connect, and for the next bytes

Place = TypeVar("Place")
Found = TypeVar("Found")


class SourceError(StepError):
    """One place could not give what was asked of it. Another may."""


class UnreachableError(SourceError):
    """It may be for a moment."""


class RefusedError(SourceError):
    """What a mirror gave is not what was published."""


@dataclass(frozen=True)
class File:
    path: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def in_cache(self) -> Path:
        return cache_directory() / "downloads" / f"{self.sha256[:16]}-{self.name}"


@dataclass(frozen=True)
class Mirror:
    """With no `proxies` or `certificates`, the environment's and the machine's apply."""

    url: str
    proxies: Mapping[str, str] = field(default_factory=dict)
    certificates: str | bool | None = None

    def __str__(self) -> str:
        """Without a password, or the path, where conda's mirrors keep their tokens."""
        rest = self.url.partition("://")[2].rpartition("@")[2]
        return rest.partition("/")[0] or self.url

    def read(self, path: str, most_bytes: int) -> Iterator[bytes]:
        import requests  # only downloads pay for these imports
        from requests_file import FileAdapter

        url = f"{self.url.rstrip('/')}/{path}"
        with requests.Session() as session:
            session.mount("file:", FileAdapter())
            session.verify = machines_certificates() or True
            try:
                is_direct = requests.utils.should_bypass_proxies(url, None)
                response = session.get(
                    url,
                    headers={"Accept-Encoding": "identity"},
                    stream=True,
                    timeout=_PATIENCE_S,
                    proxies={} if is_direct else dict(self.proxies),
                    verify=self.certificates,
                )
                if not response.ok:
                    kind = UnreachableError if response.status_code >= 500 else SourceError
                    raise kind(f"{self} does not give {path} (status {response.status_code})")
                for chunk in response.iter_content(_CHUNK_BYTES):
                    if (most_bytes := most_bytes - len(chunk)) < 0:
                        raise RefusedError(f"{path} from {self} is too long, and was refused")
                    yield chunk
            except requests.exceptions.SSLError:
                raise SourceError(f"{self} has a certificate that is not trusted here") from None
            except requests.exceptions.ProxyError:
                raise UnreachableError(f"the proxy gives no way to {self}") from None
            except ValueError:
                raise SourceError(f"{self} is not a valid http, https or file URL") from None
            except requests.RequestException:
                raise UnreachableError(f"{self} cannot be reached") from None


def from_first(places: Sequence[Place], fetch: Callable[[Place], Found], advice: str) -> Found:
    """Tries each place in turn: a mirror can lack a suite, or list a file that it has not got."""
    causes: list[str] = []
    for place in places:
        try:
            return fetch(place)
        except SourceError as error:
            if isinstance(error, RefusedError) and place is not places[-1]:
                say(f"  {error}; trying elsewhere")
            causes.append(str(error))
    listed = "".join(f"\n  {cause}" for cause in dict.fromkeys(causes))
    raise StepError(f"nothing could be fetched.{listed}\nCheck the network, or {advice}.")


def download(job: Job, mirror: Mirror, files: Sequence[File]) -> list[Path]:
    """Gives each file's place in the cache. One that is there already is only checked."""
    import multiprocessing
    from multiprocessing.pool import ThreadPool  # its threads do not hold up Ctrl-C

    transfer = _Transfer(mirror, job.work)
    total = sum(file.size for file in files) // MIB
    with ThreadPool(_AT_ONCE) as pool:
        outcomes = pool.imap_unordered(transfer.ensure, files)

        def ended_within(seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            try:
                while True:
                    outcomes.next(max(0, deadline - time.monotonic()))
            except (StopIteration, multiprocessing.TimeoutError) as end:
                return isinstance(end, StopIteration)

        try:
            follow(ended_within, lambda: f"downloaded {transfer.mib} of {total} MiB")
        finally:
            transfer.abandoned.set()
    return [file.in_cache for file in files]


class _Transfer:
    def __init__(self, mirror: Mirror, work: Path) -> None:
        self._mirror, self._work = mirror, work
        self._received: dict[File, int] = {}
        self.abandoned = threading.Event()

    @property
    def mib(self) -> int:
        return sum(self._received.copy().values()) // MIB

    def ensure(self, file: File) -> None:
        if file.in_cache.exists() and file_digest(file.in_cache) == file.sha256:
            self._received[file] = file.size
            return
        for _ in range(_ATTEMPTS - 1):
            try:
                self._receive(file)
                return
            except UnreachableError:
                if self.abandoned.wait(1):
                    raise
        self._receive(file)

    def _receive(self, file: File) -> None:
        with tempfile.TemporaryDirectory(dir=self._work) as scratch:
            draft = Path(scratch, "draft")
            with draft.open("wb") as copy:
                for chunk in self._mirror.read(file.path, file.size):
                    if self.abandoned.is_set():
                        return
                    copy.write(chunk)
                    self._received[file] = copy.tell()
            if file_digest(draft) != file.sha256:
                raise RefusedError(
                    f"{file.name} from {self._mirror} fails its checksum, and was refused"
                )
            file.in_cache.parent.mkdir(exist_ok=True)
            draft.replace(file.in_cache)
