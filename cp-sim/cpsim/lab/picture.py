"""What the page shows of one system at one moment. cp-sim/web/lab/types.ts has each field."""

from collections import deque
from collections.abc import Callable

from cpbase.sample import Sample, UserSample
from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.config.system import SystemPlan
from cpsim.experiment.fields import latency
from cpsim.experiment.fields.series import virtio_balloon_pages
from cpsim.experiment.model import ModelTestbed
from cpsim.experiment.span import Span
from cpsim.experiment.testbed import Tally
from cpsim.results.terms import mode_in_words
from cpsim.system.running import RunningSystem
from cpsim.top.decisions import DecisionTail
from cpsim.types import Json

ROW_CELLS = 48
# Few guests share this many rows. Many get one each.
ROWS = 12
MOST_ROWS_EACH = 4
RATE_WINDOW_S = 5.0
DECISIONS_SHOWN = 2
FLOWS = "xstor_out", "xstor_in", "dasd_out", "dasd_in", "disk_reads"


class WatchedTestbed(ModelTestbed):
    """Sees the tallies that anyone takes, and calls `on_tick` after each. That changes no run."""

    def __init__(
        self, label: str, plan: SystemPlan, running: RunningSystem, on_tick: Callable[[], None]
    ) -> None:
        super().__init__(plan.timed, running)
        self._label, self._on_tick = label, on_tick
        self._has_balloons = any(g.mode.balloon for g in plan.timed.server_groups())
        self._decisions = DecisionTail(running.logs.decisions)
        self._sample = self.control.sample()
        self._recent = deque[Span]()
        self.cells = ROW_CELLS * max(1, min(MOST_ROWS_EACH, ROWS // len(running.guests)))

    def take(self) -> dict[str, Tally]:
        tallies, sample = super().take(), self.control.sample()
        self._recent.append(Span.between(self._sample, sample, tallies))
        self._sample = sample
        while sample["time_s"] - self._recent[0].end["time_s"] >= RATE_WINDOW_S:
            self._recent.popleft()
        self._on_tick()
        return tallies

    def rates(self) -> Json:
        """Over the last few seconds."""
        span = Span(self._recent[0].start if self._recent else self._sample, self._sample)
        for tick in self._recent:
            span.extend(tick)
        counts, seconds = span.counts, span.seconds or 1.0
        groups = self._experiment.server_groups() if self._recent else []
        return {
            "throughput": span.transactions / seconds,
            "response_ms": latency.percentiles(span, groups, 1, over=1).p50,
            "discarded": (counts["stolen_volatile"] + counts["stolen_unused"]) / seconds,
            **{name: counts[name] / seconds for name in FLOWS},
        }

    def picture(self) -> Json:
        sample, maps = self.control.sample(), self.control.maps(self.cells)
        return {
            "label": self._label,
            "method": mode_in_words(self._experiment.run.mode.name),
            "time_s": sample["time_s"],
            "rates": self.rates(),
            "tiers": _tiers(sample),
            "floor_mib": self._experiment.vmrm.floor / MIB if self._has_balloons else None,
            "guests": [
                self._guest(user) | {"cells": (own := maps.get(user["userid"])) and own.cells}
                for user in sample["users"]
                if user["guest"]
            ],
            "decisions": self._decisions.read()[-DECISIONS_SHOWN:],
            "warnings": sample["warnings"][-1:] + self._decisions.warnings,
        }

    def _guest(self, user: UserSample) -> Json:
        held = virtio_balloon_pages(user)
        if user["counters"]["diag10_pages"]:
            held += self.balloon_pages(user["userid"]) or 0
        return {
            "userid": user["userid"],
            "whole_mib": user["storage_pages"] / PAGES_PER_MIB,
            "size_mib": (user["storage_pages"] - held) / PAGES_PER_MIB,
        }


def _tiers(sample: Sample) -> Json:
    storage, mdc = sample["storage"], sample["mdc"]
    in_frames = storage["frames"] - max(0, storage["free_frames"])
    pages = {
        "storage": (storage["frames"], in_frames, mdc["storage_pages"]),
        "xstor": (storage["xstor_pages"], storage["xstor_used"], mdc["xstor_pages"]),
        "paging": (storage["paging_pages"], storage["paging_used"], 0),
    }
    fields = "size_mib", "used_mib", "cache_mib"
    return {
        name: {field: count / PAGES_PER_MIB for field, count in zip(fields, counts, strict=True)}
        for name, counts in pages.items()
    }
