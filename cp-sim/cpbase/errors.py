"""Failures that the command line reports as a message instead of a traceback.

A message names the cause and, where there is one, the fix.
"""

from pathlib import Path
from typing import Any


class CpsimError(Exception):
    """A failure that the user can act on."""

    exit_status = 1


class InputError(CpsimError):
    """A file, an option or a request is wrong, and nothing was started."""

    exit_status = 2


class FileError(InputError):
    """A fault in a user's file. The message says where it is, what it is and how to fix it."""

    def __init__(self, path: Path, line: int | None, problem: str) -> None:
        super().__init__(path, line, problem)

    def __str__(self) -> str:
        path, line, problem = self.args
        return f"{path}:{line}: {problem}" if line else f"{path}: {problem}"


class RunError(CpsimError):
    """A build, a run or a check failed."""

    # From `cpsim.run` and `cpsim.compare`: what was measured all the same.
    result: Any = None


class UntrustedError(CpsimError):
    """A measurement ran to its end, but its figures cannot be trusted."""

    exit_status = 3


class UndecidedError(CpsimError):
    """A comparison has no verdict. With this status, `git bisect run` skips the commit."""

    exit_status = 125
