"""Plays rounds until the question is decided, or time is up."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import psutil

from cpsim.ab import verdict
from cpsim.ab.rounds import Failure, Terms, play
from cpsim.ab.sides import Side
from cpsim.ab.verdict import Change, Round
from cpsim.experiment.fields.host_limit import COMFORTABLE_SHARE
from cpsim.experiment.live import KERNEL_TROUBLE
from cpsim.host import host_memory_limit, host_processors
from cpsim.results.schema import Run
from cpsim.system.checks import host_bytes
from cpsim.types import Progress

USUAL_LIMIT_S = 180.0
# A slow experiment gets this many, unless the user has set a limit.
USUAL_LEAST_ROUNDS = 6
MOST_ROUNDS = 200

Verdict = Literal["no worse", "worse", "undecided"]


@dataclass
class Contest:
    a: Side
    b: Side
    threshold: float
    limit_s: float | None
    together: bool
    rounds: list[Round] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    verdict: Verdict = "undecided"
    # Why the rounds ended, if not for their figures.
    fault: str | None = None
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def hold(self, logs: Path, progress: Progress) -> None:
        sides = self.a, self.b
        self.notes = list(dict.fromkeys(note for side in sides for note in side.prepare()))
        for note in self.notes:
            progress(f"Note: {note}.")
        self.together &= self._both_fit()
        began_s, longest_s = time.monotonic(), 0.0
        while self.verdict == "undecided" and not self.fault and self._has_time(longest_s):
            progress(f"Round {len(self.rounds) + 1} ...")
            terms = Terms(len(self.rounds), logs, began_s + (self.limit_s or math.inf))
            self._take(play(sides, terms, self.together), progress)
            longest_s = max(longest_s, time.monotonic() - began_s - self.seconds)
            self.seconds = time.monotonic() - began_s

    @property
    def doubts(self) -> list[str]:
        """One for each round that cannot be trusted."""
        found = ([*each.a.doubts, *each.b.doubts] for each in self.rounds)
        return [doubts[0] for doubts in found if doubts]

    @property
    def is_trusted(self) -> bool:
        return 2 * len(self.doubts) < max(1, len(self.rounds))

    @property
    def differing(self) -> set[str]:
        """The names of the products and keys that one side has and the other has not."""
        settings = {*self.a.settings} ^ {*self.b.settings}
        return {setting.partition("=")[0].strip().upper() for setting in settings}

    def _both_fit(self) -> bool:
        needed = sum(host_bytes(side.plan(0).spec) for side in (self.a, self.b))
        return needed < min(host_memory_limit(), psutil.virtual_memory().available)

    def _has_time(self, round_s: float) -> bool:
        if self.limit_s is None and len(self.rounds) < USUAL_LEAST_ROUNDS:
            return True
        fits = self.seconds + round_s <= (self.limit_s or USUAL_LIMIT_S)
        return fits and len(self.rounds) < MOST_ROUNDS

    def _take(self, outcomes: Mapping[str, Run | Failure], progress: Progress) -> None:
        a, b = outcomes.get("A"), outcomes.get("B")
        if not (isinstance(a, Run) and isinstance(b, Run)) or a.problems or b.problems:
            self.verdict, self.fault = _fault(a, b)
        elif self.together and _crowd_each_other([a, b]):
            self.together = False
            progress("Together the sides crowd the host's processors, so they will take turns.")
        else:
            self.rounds.append(Round(a, b))
            self.changes = verdict.changes(self.rounds, self.threshold)
            found = {change.outcome for change in self.changes}
            if "worse" in found:
                self.verdict = "worse"
            elif "undecided" not in found and self.is_trusted:
                self.verdict = "no worse"
            progress("  " + ", ".join(f"{c.key} {c.change:+.1%}" for c in self.changes[:3]))


def _crowd_each_other(runs: Sequence[Run]) -> bool:
    cores = sum(run.cpu_cores for run in runs if run.host)
    return cores > COMFORTABLE_SHARE * host_processors()


def _fault(a: Run | Failure | None, b: Run | Failure | None) -> tuple[Verdict, str]:
    is_sound = isinstance(a, Run) and not a.problems
    if isinstance(b, Run) and (cause := "; ".join(b.problems)):
        is_grave = b.whole_run.bad_bodies or re.search(KERNEL_TROUBLE, cause)
        if is_sound or is_grave:
            return "worse", f"B failed under load: {cause}"
    for name, outcome in (("A", a), ("B", b)):
        if isinstance(outcome, Failure) and not outcome.under_load:
            return "undecided", f"{name} cannot boot: {outcome.cause}"
    if is_sound and isinstance(b, Failure):
        return "worse", f"B failed under load: {b.cause}"
    assert a
    cause = a.cause if isinstance(a, Failure) else "; ".join(a.problems)
    return "undecided", f"A failed under load, so it is nothing to compare with: {cause}"
