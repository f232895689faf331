"""Runs the commands of one build step, with a log and a line of progress."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cpbase.errors import RunError
from cpsim.project import PROJECT
from cpsim.types import Progress

if TYPE_CHECKING:
    from rich.console import Console

SCRIPTS = PROJECT / "cp-sim/setup"

_INTERRUPTIONS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_LINES_SHOWN_ON_FAILURE = 12
_SECONDS_BETWEEN_REPORTS = 30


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

    @property
    def out(self) -> Path:
        return self.work / "out"

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Announces the step, and explains its failure."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text("")
        say(f"{self.title} ...")
        started = time.monotonic()
        try:
            yield
        except StepError as error:
            ending = "".join(f"  {line}\n" for line in self._last_lines())
            raise RunError(
                f"{self.title} failed: {error}\n{ending}The log is {self.log}\n"
                "Run `cpsim doctor` to check this machine, then `cpsim setup` to resume."
            ) from error
        say(f"{self.title}: done in {time.monotonic() - started:.0f} s")

    def run(self, *argv: str | Path, cwd: Path | None = None) -> None:
        """Runs a command with its output in the log. An interruption ends all its processes."""
        from rich.console import Console  # only builds pay for this import

        console = Console(stderr=True)
        # An interruption must wait until we know which process group to end.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTIONS)
        process = None
        try:
            process = self._start(argv, cwd or self.work)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._follow(process, console)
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
                    env=build_environment(),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[self.lock],  # if we are killed, the next build waits for it
                    start_new_session=True,
                    preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, _INTERRUPTIONS),
                )
            except OSError as error:
                raise StepError(f"cannot run {argv[0]}: {error.strerror}") from error

    def _follow(self, process: "subprocess.Popen[bytes]", console: "Console") -> None:
        """Shows the log's last line: in place on a terminal, now and then elsewhere."""
        interval = 0.25 if console.is_terminal else _SECONDS_BETWEEN_REPORTS
        started = time.monotonic()
        with console.status("") as status:
            while not _ended_within(process, interval):
                latest = "".join(self._last_lines()[-1:]).strip()
                line = f"{time.monotonic() - started:4.0f} s  {latest}"[: console.width - 3]
                if console.is_terminal:
                    status.update(console.render_str(line, markup=False, emoji=False))
                else:
                    say(f"  {line}")

    def _last_lines(self) -> list[str]:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4096))
            return log.read().decode(errors="replace").splitlines()[-_LINES_SHOWN_ON_FAILURE:]


def build_environment() -> dict[str, str]:
    """The user's environment, less what a calling make would impose on ours."""
    inherited = {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "KBUILD_OUTPUT", "KCONFIG_CONFIG"}
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    # Debian leaves mke2fs off an ordinary user's path.
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    return environment | {"PATH": path, "LC_ALL": "C"}


def output_of(*argv: str | Path) -> str:
    """What a quick query prints; nothing if it fails or is not installed."""
    try:
        done = subprocess.run(argv, env=build_environment(), capture_output=True, text=True)
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def _ended_within(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
