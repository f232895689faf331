"""Runs the commands of one build step, with a log and a line of progress."""

import errno
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from cpbase.errors import RunError
from cpsim.project import IS_CHECKOUT, PROJECT
from cpsim.types import Progress

SCRIPTS = PROJECT / "cp-sim/setup"
PORTABLE = SCRIPTS / "portable.sh"

_INTERRUPTIONS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_LINES_SHOWN_ON_FAILURE = 12
_LEAST_FREE_BYTES = 32 << 20
_SECONDS_BETWEEN_REPORTS = 30
# What a calling make, or the user's own compilers, would impose on ours.
_NOT_INHERITED = {
    *("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "KBUILD_OUTPUT", "KCONFIG_CONFIG", "CROSS_COMPILE"),
    *("AR", "AS", "CC", "CPP", "CXX", "LD", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS"),
    *("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH"),
    *("RUSTC", "RUSTFLAGS", "CARGO_BUILD_TARGET", "CARGO_TARGET_DIR", "PERL5LIB", "PYTHONHOME"),
    "PKG_CONFIG_SYSROOT_DIR",
}
# Debian's, Red Hat's and SUSE's. A Python that was built elsewhere may look in none of them.
_MACHINES_CERTIFICATES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)


BUILD_PROGRESS = ContextVar[Progress]("progress")


def say(message: str) -> None:
    """By default to standard error, which leaves standard output to `--json`."""
    BUILD_PROGRESS.get(partial(click.echo, err=True))(message)


class StepError(RunError):
    """Part of a step failed. The step adds its log and what to do next."""


@dataclass(frozen=True)
class Job:
    """One step of the build. `work` outlives an interruption; `out` becomes the product."""

    title: str
    work: Path
    log: Path
    lock: int
    toolchains: tuple[Path, ...] = ()

    @property
    def out(self) -> Path:
        return self.work / "out"

    def using(self, *toolchains: Path) -> "Job":
        """The same job, whose commands find the programs in these prefixes."""
        return replace(self, toolchains=toolchains)

    def fresh(self, name: str) -> Path:
        """An empty directory, whatever an interrupted build left there."""
        shutil.rmtree(self.work / name, ignore_errors=True)
        (self.work / name).mkdir()
        return self.work / name

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Announces the step, and explains its failure."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text("")
        say(f"{self.title} ...")
        started = time.monotonic()
        try:
            yield
        except (StepError, OSError) as error:
            raise RunError(f"{self.title} failed: {self._explained(error)}") from error
        say(f"{self.title}: done in {time.monotonic() - started:.0f} s")

    def _explained(self, error: Exception) -> str:
        lines = _last_lines(self.log)
        reports = "".join([str(error), *lines])
        says_full = any(os.strerror(code) in reports for code in (errno.ENOSPC, errno.EDQUOT))
        # A full disk may have had no room for the line that says so.
        if says_full or _is_full(self.log):
            return (
                f"the disk that holds {self._fullest()} is full. "
                "Make room and run `cpsim setup` to go on, or set CPSIM_CACHE to a larger disk."
            )
        ending = [*(f"  {line}" for line in lines), f"The log is {self.log}"] if lines else []
        advice = "Run `cpsim doctor` to check this machine, then `cpsim setup` to go on."
        return "\n".join([str(error), *ending, advice])

    def _fullest(self) -> Path:
        """Of the two places that a build writes to: the cache, and a checkout."""
        cache = self.log.parents[1]
        return PROJECT if IS_CHECKOUT and _is_full(PROJECT) and not _is_full(cache) else cache

    def run(self, *argv: str | Path, cwd: Path | None = None) -> None:
        """Runs a command with its output in the log. An interruption ends all its processes."""
        # An interruption must wait until we know which process group to end.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTIONS)
        process = None
        try:
            process = self._start(argv, cwd or self.work)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            follow_process(process, self.log)
        except BaseException:
            if process:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
                process.wait()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            raise
        if process.returncode:
            raise StepError(f"{Path(argv[0]).name} ended with status {process.returncode}")

    def _start(self, argv: Sequence[str | Path], cwd: Path) -> "subprocess.Popen[bytes]":
        with self.log.open("a") as log:
            print("+", shlex.join(map(str, argv)), file=log, flush=True)
            try:
                return subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=build_environment(*self.toolchains) | {"TMPDIR": str(self.work)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[self.lock],  # if we are killed, the next build waits for it
                    start_new_session=True,
                    preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, _INTERRUPTIONS),
                )
            except OSError as error:
                raise StepError(f"cannot run {argv[0]}: {error.strerror}") from error


def follow_process(process: "subprocess.Popen[bytes]", log: Path) -> None:
    follow_log(partial(_ended_within, process), log)


def follow_log(ended_within: Callable[[float], bool], log: Path) -> None:
    follow(ended_within, lambda: "".join(_last_lines(log)[-1:]))


def follow(ended_within: Callable[[float], bool], latest: Callable[[], str]) -> None:
    """Shows how far it is: in place on a terminal, now and then elsewhere."""
    from rich.console import Console  # only builds pay for this import

    console = Console(stderr=True)
    interval = 0.25 if console.is_terminal else _SECONDS_BETWEEN_REPORTS
    started = time.monotonic()
    with console.status("") as status:
        while not ended_within(interval):
            line = f"{time.monotonic() - started:4.0f} s  {latest().strip()}"[: console.width - 3]
            if console.is_terminal:
                status.update(console.render_str(line, markup=False, emoji=False))
            else:
                say(f"  {line}")


def _is_full(place: Path) -> bool:
    return shutil.disk_usage(place).free < _LEAST_FREE_BYTES


def _last_lines(path: Path) -> list[str]:
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - 4096))
        return log.read().decode(errors="replace").splitlines()[-_LINES_SHOWN_ON_FAILURE:]


def build_environment(*toolchains: Path) -> dict[str, str]:
    """The user's environment, with the programs of these prefixes before any of theirs."""
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    path = [*(str(prefix / "bin") for prefix in toolchains), os.environ.get("PATH", os.defpath)]
    if certificates := machines_certificates():
        environment.setdefault("NODE_EXTRA_CA_CERTS", certificates)  # npm knows only Node's own
    return environment | {"PATH": ":".join(path), "LC_ALL": "C"}


def machines_certificates() -> str | None:
    import ssl  # only builds pay for this import

    bundles = ssl.get_default_verify_paths().cafile, *_MACHINES_CERTIFICATES
    return next((each for each in bundles if each and Path(each).exists()), None)


def output_of(*argv: str | Path) -> str:
    """What a quick query prints; nothing if it fails or is not installed."""
    try:
        done = subprocess.run(argv, capture_output=True, text=True)
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def _ended_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
