"""Follows a policy's files as they change, and keeps the last good policy in force."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cpbase.errors import FileError
from vmrm.mom.evaluator import Outcome
from vmrm.mom.reader import SHIPPED, Program, load_program


class Verdict(NamedTuple):
    # Both are None if no policy could decide.
    program: Program | None
    outcome: Outcome | None
    error: str | None


class PolicyFiles:
    """A policy is good once it has been read and has run to its end."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths or [SHIPPED]
        self._newest: Program | None = None
        self._good: Program | None = None

    def run(self, evaluate: Callable[[Program], Outcome]) -> Verdict:
        errors = []
        try:
            known = self._newest.sha256 if self._newest else None
            self._newest = load_program(self._paths, unless_sha256=known) or self._newest
        except FileError as error:
            errors.append(str(error))
        untried = [self._newest] if self._newest and self._newest is not self._good else []
        for program in untried + ([self._good] if self._good else []):
            try:
                outcome = evaluate(program)
            except FileError as error:
                errors.append(str(error))
            else:
                self._good = program
                return Verdict(program, outcome, "; ".join(errors) or None)
        return Verdict(None, None, "; ".join(dict.fromkeys(errors)))
