"""Reads Debian's archive. Every file is checked against an index that Debian has signed."""

import lzma
import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cpbase.units import MIB
from cpsim.build.download import (
    File,
    Found,
    Mirror,
    RefusedError,
    SourceError,
    download,
    from_first,
)
from cpsim.build.job import SCRIPTS, Job, StepError
from cpsim.build.mirrors import debian_mirrors

if TYPE_CHECKING:
    from debian.deb822 import Deb822

KEYS = SCRIPTS / "debian-keys.asc"
GUEST_SUITE = "bookworm"
SOURCE = "source"
OTHER_MIRROR = "name another mirror with `cpsim setup --mirror URL`"

_MOST_RELEASE_BYTES = 8 * MIB


@dataclass(frozen=True)
class Archive:
    """What to read: an architecture's packages or `SOURCE`, from the first suite that serves."""

    suites: Sequence[str]
    architecture: str
    chosen_mirror: str | None

    def fetch(self, job: Job, use: Callable[["Index"], Found], advice: str = OTHER_MIRROR) -> Found:
        places = [
            (mirror, suite)
            for suite in self.suites
            for mirror in debian_mirrors(suite, self.chosen_mirror)
        ]
        if not places:
            raise StepError(f"apt's settings name no mirror for {self.suites[0]}; {advice}")
        return from_first(places, lambda at: use(Index(job, *at, self.architecture)), advice)


class Index:
    """The packages in one suite's `main`."""

    def __init__(self, job: Job, mirror: Mirror, suite: str, architecture: str) -> None:
        self._job, self._mirror, self._suite = job, mirror, suite
        (listing,) = download(job, mirror, [_signed_listing(mirror, suite, architecture)])
        # Parsing all 60,000 entries would take longer than the downloads.
        self._entries: dict[str, list[str]] = {}
        for entry in lzma.decompress(listing.read_bytes()).decode().split("\n\n"):
            name = entry.partition("\n")[0].removeprefix("Package: ")
            self._entries.setdefault(name, []).append(entry)

    def newest(self, package: str, series: str = "") -> "Deb822":
        from debian.deb822 import Deb822  # only downloads pay for these imports
        from debian.debian_support import Version

        wanted = re.compile(rf"(\d+:)?{re.escape(series)}\b")
        entries = map(Deb822, self._entries.get(package, ()))
        if not (found := [entry for entry in entries if wanted.match(entry["Version"])]):
            raise SourceError(f"{self._suite} has no {package} {series}".rstrip())
        return max(found, key=lambda entry: Version(entry["Version"]))

    def tarball(self, package: str, series: str) -> tuple[Path, str]:
        """The upstream tarball of a release in `series`, and Debian's version of it."""
        entry = self.newest(package, series)
        files = _listed(entry["Checksums-Sha256"], entry["Directory"])
        original = next(file for file in files if re.search(r"\.orig\.tar\.\w+$", file.path))
        return download(self._job, self._mirror, [original])[0], entry["Version"]

    def packages(self, names: Sequence[str]) -> list[Path]:
        entries = map(self.newest, names)
        files = [File(entry["Filename"], int(entry["Size"]), entry["SHA256"]) for entry in entries]
        return download(self._job, self._mirror, files)

    def unpack(self, packages: Sequence[str], tree: Path) -> dict[str, str]:
        """Gives each package's version. No package script runs."""
        from debian.debfile import DebFile

        for path in self.packages(packages):
            with DebFile(path) as package, package.data.tgz() as contents:
                # Debian signed them, and a root file system needs its absolute links.
                contents.extraction_filter = lambda member, _: member
                contents.extractall(tree)
        return {package: self.newest(package)["Version"] for package in packages}

    def offers(self, package: str) -> bool:
        return self._provider(package) in self._entries

    def installed_bytes(self, packages: Iterable[str]) -> int:
        return sum(int(self.newest(name).get("Installed-Size", 0)) << 10 for name in packages)

    def sources_line(self) -> str:
        """For apt in a guest, without the mirror's password."""
        return f"deb {re.sub('//[^/]*@', '//', self._mirror.url)} {self._suite} main\n"

    def with_dependencies(self, packages: Iterable[str]) -> list[str]:
        """A suite's versions agree, so names decide. Of alternatives, the first is taken."""
        from debian.deb822 import PkgRelation

        chosen: list[str] = []
        present: set[str] = set()
        needs = deque([package] for package in packages)

        def relations(entry: "Deb822", *fields: str) -> list[list[str]]:
            listed = (PkgRelation.parse_relations(entry[f]) for f in fields if f in entry)
            return [[each["name"] for each in either] for field in listed for either in field]

        while needs:
            # A virtual package waits, since another need may bring what provides it.
            either = next((need for need in needs if need[0] in self._entries), needs[0])
            needs.remove(either)
            if present.isdisjoint(either):
                entry = self.newest(self._provider(either[0]))
                chosen.append(entry["Package"])
                present |= {chosen[-1], *(name for (name,) in relations(entry, "Provides"))}
                needs += relations(entry, "Pre-Depends", "Depends")
        return chosen

    def matching(self, pattern: str) -> list[str]:
        """The packages whose entry has a line like `pattern`."""
        line = re.compile(f"\n{pattern}\n")
        return [name for name, entries in self._entries.items() if line.search(entries[0])]

    def _provider(self, name: str) -> str:
        if name in self._entries:
            return name
        providers = self.matching(rf"Provides:(.*,)? {re.escape(name)}([ ,].*)?")
        return min(providers, key=lambda p: self.newest(p)["Priority"] != "required", default=name)


def _signed_listing(mirror: Mirror, suite: str, architecture: str) -> File:
    import pysequoia
    from debian.deb822 import Deb822

    signed = b"".join(mirror.read(f"dists/{suite}/InRelease", _MOST_RELEASE_BYTES))
    keys = pysequoia.Cert.split_file(str(KEYS))
    try:
        release = Deb822(pysequoia.verify(signed, lambda _: keys).bytes)
    except RuntimeError:
        raise RefusedError(
            f"the index of {suite} from {mirror} is not signed by Debian, and was refused"
        ) from None
    if suite not in (release.get("Codename"), release.get("Suite")):
        raise RefusedError(f"{mirror} gives another suite's index for {suite}, which was refused")
    wanted = "source/Sources" if architecture == SOURCE else f"binary-{architecture}/Packages"
    for file in _listed(release["SHA256"], f"dists/{suite}"):
        if file.path == f"dists/{suite}/main/{wanted}.xz":
            return file
    raise SourceError(f"{suite} at {mirror} has nothing for {architecture}")


def _listed(checksums: str, directory: str) -> list[File]:
    rows = map(str.split, checksums.strip().splitlines())
    return [File(f"{directory}/{name}", int(size), sha256) for sha256, size, name in rows]
