"""The guest program's lines of totals, and what they say about each worker's progress."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cpbase.errors import RunError

STALL_S = 90.0
# The guest program sleeps this long between lines; see its main.c.
REPORT_S = 0.5
# On a slow host, booting would otherwise take up a short run.
MIN_ROUND_OPERATIONS = 60


@dataclass
class _Worker:
    operations: int
    changed_at: float
    # The least time that has passed in the guest since then.
    stuck_s: float = 0.0


class ProgramOutput:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._partial = b""
        self._began: float | None = None
        self._awaited_since = clock()
        self._waited_s = 0.0
        self._workers: dict[int, _Worker] = {}

    def all_progressed_after(self, running_s: float) -> bool:
        """An IPL waits for this, so that it cannot hide a worker that is stuck."""
        if self._began is None:
            return False
        workers = self._workers.values()
        return sum(worker.operations for worker in workers) >= MIN_ROUND_OPERATIONS and all(
            worker.changed_at > self._began + running_s for worker in workers
        )

    def await_more(self) -> None:
        """Lines queue up while the reader is busy, so that time says nothing about the guest."""
        self._awaited_since = self._clock()

    def feed(self, data: bytes) -> dict[str, Any] | None:
        """Returns the latest totals, if `data` completes a line. A stall is a TimeoutError."""
        now = self._clock()
        self._waited_s += now - self._awaited_since
        *lines, self._partial = (self._partial + data).split(b"\n")
        if not lines:
            return None
        try:
            totals: dict[str, Any] = json.loads(lines[-1])
        except ValueError:
            raise RunError(f"the guest program's output is garbled: {lines[-1]!r:.200}") from None
        self._began = self._began or now
        passed_s = max(self._waited_s, len(lines) * REPORT_S)
        self._waited_s = 0.0
        for number, operations in enumerate(totals["progress"]):
            worker = self._workers.get(number)
            if worker is None or worker.operations != operations:
                self._workers[number] = _Worker(operations, now)
                continue
            worker.stuck_s += passed_s
            if worker.stuck_s > STALL_S:
                raise TimeoutError
        return totals
