"""One round: both sides start afresh with one seed, each in a process of its own."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import pebble

from cpbase.errors import CpsimError
from cpsim.ab.sides import Side
from cpsim.experiment.procedure import Partner
from cpsim.experiment.runner import run_one
from cpsim.results.schema import Run
from cpsim.sweep.workers import follow_parent
from vmrm.control import ControlError

# A side that is steady waits as long again for the other, and at least so long.
LEAST_PATIENCE_S = 10.0
# A side's own progress shows only in a round that takes longer.
QUIET_S = 45.0
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


@dataclass(frozen=True)
class Failure:
    """Of a run that has no figures."""

    cause: str
    under_load: bool


@dataclass(frozen=True)
class Terms:
    """Of one round."""

    index: int
    logs: Path
    # On the monotonic clock. From then on, no side waits for a steady state.
    deadline_s: float


class _Neighbour(Partner):
    """The other side's process, if it runs at the same time."""

    def __init__(self, pipe: Connection | None, deadline_s: float) -> None:
        self._pipe = pipe
        self._heard: tuple[bool, bool, float] | None = None
        self._deadline_s = deadline_s
        self.began_s: float | None = None

    def begin(self) -> None:
        self.began_s = time.monotonic()

    def is_impatient(self) -> bool:
        self._listen(0)
        if self._heard and time.monotonic() > self._heard[2]:
            self._deadline_s = 0
        return time.monotonic() > self._deadline_s

    def meet(self, has_doubt: bool = False, is_last: bool = False) -> tuple[bool, bool]:
        now_s = time.monotonic()
        until_s = now_s + max(LEAST_PATIENCE_S, now_s - (self.began_s or now_s))
        if self._pipe:
            with suppress(OSError):
                self._pipe.send((has_doubt, is_last, until_s))
        self._listen(None)
        heard, self._heard = self._heard or (False, False, 0), None
        return has_doubt or heard[0], is_last or heard[1]

    def _listen(self, timeout_s: float | None) -> None:
        try:
            if self._pipe and not self._heard and self._pipe.poll(timeout_s):
                self._heard = self._pipe.recv()
        except (EOFError, OSError):
            self._pipe, self._deadline_s = None, 0


def _measure(side: Side, terms: Terms, pipe: Connection | None) -> Run | Failure:
    follow_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    neighbour, quiet_until_s = _Neighbour(pipe, terms.deadline_s), time.monotonic() + QUIET_S

    def progress(text: str) -> None:
        if time.monotonic() > quiet_until_s:
            print(f"  [{side.name}] {text}", file=sys.stderr)

    try:
        with side.software():
            logs = terms.logs / f"{terms.index + 1}-{side.name}"
            return run_one(side.plan(terms.index), logs, progress, neighbour)
    except (CpsimError, ControlError) as error:
        return Failure(str(error), under_load=neighbour.began_s is not None)
    except KeyboardInterrupt:
        return Failure("it was stopped", under_load=False)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def play(sides: Sequence[Side], terms: Terms, together: bool) -> dict[str, Run | Failure]:
    """By the sides' names. A side that cannot boot ends the round for the other too."""
    order = sides[::-1] if terms.index % 2 else sides
    outcomes: dict[str, Run | Failure] = {}
    for turn in [order] if together else [[side] for side in order]:
        with ExitStack() as running:
            for future in as_completed(futures := _start(turn, terms, running)):
                outcome = outcomes[futures[future]] = future.result()
                if isinstance(outcome, Failure) and not outcome.under_load:
                    return outcomes
    return outcomes


def _start(
    sides: Sequence[Side], terms: Terms, running: ExitStack
) -> dict[Future[Run | Failure], str]:
    os.environ["PYTHONSAFEPATH"] = "1"  # Or the fork server would import from the user's folder.
    in_a_process = pebble.concurrent.process(context=_CONTEXT, daemon=False)(_measure)
    # The model's clock is its own, so it has nobody to keep step with.
    keep_step = len(sides) == 2 and sides[0].engine == "live"
    futures = {}
    for side, pipe in zip(sides, _CONTEXT.Pipe() if keep_step else (None, None), strict=False):
        future = in_a_process(side, terms, pipe)
        running.callback(future.cancel)
        futures[future] = side.name
        if pipe:
            pipe.close()
    return futures
