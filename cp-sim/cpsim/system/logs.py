"""Where a system's logs go. They lie outside its run directory, so that they outlast it."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from cpsim.build import cache_directory

KEPT_SYSTEMS = 20
UNNAMED_PREFIX = "run-"


class Logs:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.cp = path / "cp.log"
        self.decisions = path / "vmrm-decisions.jsonl"

    def console(self, userid: str) -> Path:
        return self.path / f"{userid}.console.log"

    def console_output(self, userid: str) -> bytes:
        return b"".join(part.read_bytes() for part in self._console_parts(userid) if part.exists())

    def _console_parts(self, userid: str) -> tuple[Path, Path]:
        latest = self.console(userid)
        return latest.with_name(f"{latest.name}.1"), latest

    def user(self, userid: str) -> Path:
        """The output of the user's process, and CP responses that it did not collect."""
        return self.path / f"{userid}.log"

    def begin(self, userids: Collection[str]) -> None:
        """Makes the directory, without an earlier system's logs of the same names."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        consoles = (part for userid in userids for part in self._console_parts(userid))
        for log in (self.cp, self.decisions, *consoles, *map(self.user, userids)):
            log.unlink(missing_ok=True)


class Follower:
    """Reads a console log as it grows, and goes on in the new file when a full one is put aside."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("a+b")
        self._file.seek(0)

    def read(self) -> bytes:
        try:
            is_current = os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:  # the next one is about to be made
            is_current = True
        output = self._file.read()
        if not is_current:
            self._file.close()
            self._file = self._path.open("r+b")
            output += self._file.read()
        return output

    def close(self) -> None:
        self._file.close()


def default_logs(name: str) -> Logs:
    return Logs(_log_root() / name)


def prune_logs(live: Collection[str]) -> None:
    """Of the unnamed systems that failed or were killed, keeps the logs of the latest."""
    directories = [log.parent for log in _log_root().glob(f"{UNNAMED_PREFIX}*/cp.log")]
    ended = [path for path in directories if path.name not in live]
    for path in sorted(ended, key=_modified)[:-KEPT_SYSTEMS]:
        shutil.rmtree(path, ignore_errors=True)


def _log_root() -> Path:
    return Path(os.environ.get("CPSIM_LOG_DIR") or cache_directory() / "logs").absolute()


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another command removed it first
        return 0.0


def last_lines(log: Path, count: int = 8) -> str:
    """The end of a log, indented for an error message; empty if there is nothing to show."""
    try:
        with log.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 8192))
            lines = file.read().decode(errors="replace").splitlines()
    except FileNotFoundError:
        return ""
    shown = ["".join(filter(str.isprintable, line)) for line in lines if line.strip()]
    return "".join(f"\n  {line}" for line in shown[-count:])
