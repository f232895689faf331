"""Follows a run tick by tick on CP's clock, and keeps what the result needs of all phases."""

from collections import Counter
from contextlib import suppress

from cpbase.sample import users_by_id
from cpsim.config.experiment import Experiment
from cpsim.experiment.fields import series
from cpsim.experiment.recording import MapRecorder
from cpsim.experiment.span import Span
from cpsim.experiment.testbed import Clients, Testbed
from cpsim.experiment.watchdog import Watchdog
from cpsim.results.schema import Decision, Tick

TICK_S = 1.0


class Monitor:
    def __init__(self, testbed: Testbed, experiment: Experiment) -> None:
        self._experiment = experiment
        self._testbed = testbed
        timeout_s = min(group.workload.timeout for group in experiment.server_groups())
        self.watchdog = Watchdog(testbed, timeout_s)
        self._released_when_asked: Counter[str] = Counter()
        self._decisions: list[Decision] = []
        self._decision_bytes = 0
        self.sample = testbed.control.sample()
        self.whole = Span(self.sample, self.sample)
        self.maps = MapRecorder(testbed.control, self.sample)
        self.series: list[Tick] = []
        self.peak_balloon_pages: Counter[str] = Counter()

    @property
    def time_s(self) -> float:
        return self.sample["time_s"]

    def tick(self, phase: str, clients: Clients, seconds: float = TICK_S) -> Span:
        self.maps.follow_until(self.time_s + seconds)
        sample = self._testbed.control.sample(at_s=self.time_s + seconds)
        span = Span.between(self.sample, sample, clients.take())
        self.sample = sample
        self.maps.follow(self.time_s)
        self.whole.extend(span)
        self.watchdog.watch(span)
        host_bytes = self._testbed.host_storage_bytes()
        self.series.append(series.point(self._experiment, phase, span, host_bytes))
        for user in sample["users"]:
            self._note_balloon(user["userid"], series.virtio_balloon_pages(user))
        # Asking disturbs a guest, so it waits until a balloon is about to lose its peak.
        if (decisions := self.decisions()) and decisions[-1].growth_pending:
            self.read_balloons()
        return span

    def discard_measurement(self) -> None:
        """An interval that turned out not to be steady was part of settling."""
        settling = {"phase": "settle"}
        self.series = [
            t.model_copy(update=settling) if t.phase == "measure" else t for t in self.series
        ]

    def decisions(self) -> list[Decision]:
        """VMRM's log so far, without a line that is still being written."""
        with suppress(FileNotFoundError), self._testbed.running.logs.decisions.open("rb") as log:
            log.seek(self._decision_bytes)
            for line in log.read().split(b"\n")[:-1]:
                self._decisions.append(Decision.model_validate_json(line))
                self._decision_bytes += len(line) + 1
        return self._decisions

    def read_balloons(self) -> None:
        """Asks each guest whose CMM1 balloon has grown since it was last asked."""
        for user in self.sample["users"]:
            userid, released = user["userid"], user["counters"]["diag10_pages"]
            if released > self._released_when_asked[userid]:
                self._released_when_asked[userid] = released
                pages = self._testbed.balloon_pages(userid)
                if pages is None:
                    pages = self._released_pages(userid)
                self._note_balloon(userid, pages)

    def _note_balloon(self, userid: str, pages: int) -> None:
        self.peak_balloon_pages[userid] = max(self.peak_balloon_pages[userid], pages)

    def _released_pages(self, userid: str) -> int:
        census = users_by_id(self._testbed.control.sample(census=True))[userid]["census"]
        return census["released"] if census else 0
