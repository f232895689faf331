"""The dashboard's connection to one system: what it reads, and the orders that it gives.

Each order returns words for the operator, or raises `CpsimError` with them.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from cpbase.errors import InputError
from cpbase.units import MIB, PAGE_BYTES, PAGES_PER_MIB, format_size
from cpsim.experiment.span import Span
from cpsim.spec import VMRM_USERID
from cpsim.system import RunningSystem
from cpsim.top.decisions import DecisionTail
from cpsim.top.load import Load
from cpsim.top.snapshot import Snapshot
from vmrm.control import Clock, ControlError

RATE_WINDOW_S = 3.0
# Up to this many pages in all are counted one by one. Larger systems are sampled.
COUNTED_PAGES = 2048 * PAGES_PER_MIB
PROBES = 1024
MOST_CELLS = 65535
STORAGE_STEPS = 8
SHUTDOWN_S = 30
STEP_S = 1.0
SLOWEST, FASTEST = 1 / 8, 64


class Session:
    def __init__(self, system: RunningSystem) -> None:
        self._system, self._control = system, system.control
        self._load = Load(system)
        self._decisions = DecisionTail(system.logs.decisions)
        self._sample = system.sample()
        self._spans: deque[Span] = deque()
        self._storage_step_mib = max(1, self._storage_mib() // STORAGE_STEPS)
        self._steerable = False
        with suppress(ControlError):
            self._control.clock()
            self._steerable = True

    def close(self) -> None:
        self._load.stop()

    def look(self, cells: int) -> Snapshot:
        before, self._sample = self._sample, self._control.sample()
        if self._sample["time_s"] > before["time_s"]:
            self._spans.append(Span.between(before, self._sample, self._load.take()))
        pages = sum(user["storage_pages"] for user in self._sample["users"] if user["logged_on"])
        exact = pages <= COUNTED_PAGES
        experiment = self._load.experiment
        return Snapshot(
            sample=self._sample,
            recent=self._recent(),
            maps=self._control.maps(min(cells, MOST_CELLS), COUNTED_PAGES if exact else PROBES),
            exact=exact,
            mode=experiment.run.mode.name if experiment else None,
            dilation=experiment.run.dilation if experiment else 1,
            clock=self._control.clock() if self._steerable else None,
            modelled=self._load.modelled,
            loaded=self._load.running,
            decisions=self._decisions.read(),
        )

    def _recent(self) -> Span | None:
        spans, now_s = self._spans, self._sample["time_s"]
        while len(spans) > 1 and now_s - spans[1].start["time_s"] >= RATE_WINDOW_S:
            spans.popleft()
        if not spans:
            return None
        recent = Span(spans[0].start, spans[0].start)
        for span in spans:
            recent.extend(span)
        return recent

    def toggle_load(self) -> str:
        if self._load.running:
            self._load.stop()
            return "The load has stopped."
        self._load.start()
        # Time without load must not count towards its rate.
        self._sample = self._control.sample()
        self._spans.clear()
        return "The load has started."

    def change_storage(self, steps: int) -> str:
        mib = self._storage_mib() + steps * self._storage_step_mib
        if mib <= 0:
            raise InputError("No whole step is left. Press r to name a size.")
        return self.set_storage(mib * MIB)

    def set_storage(self, size_bytes: int) -> str:
        return self._system.issue(f"CPSIM STORAGE {size_bytes // 1024}K").text

    def toggle_guest(self, userid: str) -> str:
        if self._system.user(userid)["logged_on"]:
            # With notice, so that it can write its disks back.
            self._system.issue(f"FORCE {userid} WITHIN {SHUTDOWN_S}")
            return f"{userid} is told to shut down within {SHUTDOWN_S} s."
        self._system.issue(f"XAUTOLOG {userid}")
        return f"{userid} is starting."

    def shrink(self, userids: Sequence[str], size_bytes: int) -> str:
        """Sends what VMRM would, to leave each guest this much."""
        sent, refusals = [], []
        for user in self._control.sample()["users"]:
            if user["userid"] in userids:
                pages = max(0, user["storage_pages"] - size_bytes // PAGE_BYTES)
                text = f"SMSG {user['userid']} CMM SHRINK {pages}"
                response = self._control.command(text, VMRM_USERID)
                if response.rc:
                    refusals.append(response.text)
                else:
                    sent.append(text)
        if len(sent) > 1:
            sent = [f"{len(sent)} guests are told to shrink to {format_size(size_bytes)}"]
        return "; ".join(sent + refusals[:1])

    def toggle_pause(self) -> str:
        self._control.clock(paused=not self._clock().paused)
        return ""

    def step(self) -> str:
        self._clock()
        self._control.sample(at_s=self._control.clock(step_s=STEP_S).stops_at_s or 0.0)
        return ""

    def change_speed(self, factor: float) -> str:
        self._control.clock(speed=min(FASTEST, max(SLOWEST, self._clock().speed * factor)))
        return ""

    def _clock(self) -> Clock:
        if not self._steerable:
            raise InputError("Only a model that `cpsim up` started can pause, step or hurry.")
        return self._control.clock()

    def _storage_mib(self) -> int:
        return self._sample["storage"]["frames"] // PAGES_PER_MIB
