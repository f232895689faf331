"""Downloads from Debian's archive through a private apt state.

apt checks each file against the archive's signed index. The machine's own package lists are
left alone, and its proxy settings apply.
"""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cpsim.build.job import Job, StepError, output_of, say

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
GUEST_SUITE = "bookworm"

_APT_SETTINGS = """
#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
APT::Architecture "{architecture}";
APT::Architectures "{architecture}";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "{state}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::Preferences "/dev/null";
Dir::Etc::PreferencesParts "/dev/null";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "{state}/lists";
Dir::State::status "/dev/null";
"""


def machine_mirror(label: str = "Debian") -> str | None:
    """The mirror that the machine's apt uses for the archive with this label."""
    query = ("apt-get", "indextargets", "--format", "$(REPO_URI)")
    found = output_of(*query, "Origin: Debian", f"Label: {label}").split()
    if not found:  # apt knows no labels before its first update
        release = GUEST_SUITE + ("-security" if label == "Debian-Security" else "")
        found = output_of(*query, "--no-release-info", f"Release: {release}").split()
    return found[0] if found else None


def source_line(kind: str, suite: str, architecture: str, chosen_mirror: str | None) -> str:
    """A line of sources.list. Security updates have an archive of their own."""
    if suite.endswith("-security"):
        mirror = machine_mirror("Debian-Security")
    else:
        mirror = chosen_mirror or machine_mirror()
    if mirror is None:
        raise StepError(
            f"apt's settings name no mirror for {suite}; give one with `cpsim setup --mirror URL`"
        )
    return f"{kind} [arch={architecture} signed-by={KEYRING}] {mirror} {suite} main"


@dataclass(frozen=True)
class Index:
    """The signed list of one suite's binary (`deb`) or source (`deb-src`) packages."""

    job: Job
    settings: Path

    @classmethod
    def fetch(
        cls, job: Job, kind: str, suite: str, mirror: str | None, architecture: str = "amd64"
    ) -> "Index":
        """Packages for all architectures are listed under any, so the default suits any host."""
        state = job.work / f"apt-{kind}-{suite}"
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text(source_line(kind, suite, architecture, mirror) + "\n")
        settings = state / "apt.conf"
        settings.write_text(_APT_SETTINGS.format(state=state, architecture=architecture))
        job.run("apt-get", "-c", settings, "--error-on=any", "update")
        return cls(job, settings)

    def field(self, verb: str, package: str, name: str, starting: str = "") -> str:
        """A field of what `apt-cache VERB PACKAGE` prints, after any epoch."""
        record = output_of("apt-cache", "-c", self.settings, verb, package)
        match = re.search(rf"^{name}: ((?:\d+:)?{re.escape(starting)}\S*)", record, re.MULTILINE)
        if match is None:
            raise StepError(f"the index lists no {package} {starting}".rstrip())
        return match[1]

    def download_tarball(self, package: str, series: str) -> tuple[Path, str]:
        """The upstream tarball of a release in `series`, and Debian's version of it."""
        version = self.field("showsrc", package, "Version", f"{series}.")
        directory = self._get("source", "--download-only", "--tar-only", f"{package}={version}")
        return next(directory.glob("*.orig.tar.*z")), version

    def unpack(self, package: str) -> tuple[Path, str]:
        """The files of a binary package, and its version."""
        version = self.field("show", package, "Version")
        directory = self._get("download", f"{package}={version}")
        tree = directory / "tree"
        shutil.rmtree(tree, ignore_errors=True)
        self.job.run("dpkg-deb", "--extract", next(directory.glob("*.deb")), tree)
        return tree, version

    def _get(self, *arguments: str) -> Path:
        directory = self.settings.parent / re.sub(r"\W", "_", arguments[-1])
        directory.mkdir(exist_ok=True)
        self.job.run("apt-get", "-c", self.settings, *arguments, cwd=directory)
        return directory


def from_first_suite(suites: Sequence[str], fetch: Callable[[str], str], advice: str) -> str:
    """Tries each suite in turn: a mirror can lack a suite, or list a file that it has not got."""
    for suite in suites:
        try:
            return fetch(suite)
        except StepError as error:
            say(f"  not from {suite}: {error}")
    raise StepError(f"tried {', '.join(suites)}. Check the network, or {advice}.")
