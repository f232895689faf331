"""Judges whether a system under load is steady. docs/results.md gives the rules in words."""

import math
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cpbase.sample import Sample, cache_pages, users_by_id
from cpbase.units import PAGE_BYTES, PAGES_PER_MIB
from cpsim.config.demand import longest_round_s, offered_by
from cpsim.config.experiment import Experiment
from cpsim.config.guests.cooperation import has_vmrm
from cpsim.config.servers import ServerGroup
from cpsim.experiment.history import History
from cpsim.experiment.leftovers import (
    HORIZON,
    WAITING_SHARE,
    leftovers,
    reads_queue,
    writeback_delay_s,
)
from cpsim.experiment.span import Span
from cpsim.results.intervals import counting_error
from cpsim.results.schema import Decision

# Two windows are judged. Each is this share of the measured time or of the wait so far, if more.
WINDOW_SHARE = 1 / 6
WINDOW_LIMITS_S = (2.0, 30.0)
# In virtual time a window can also hold this many transactions, or this many times the memory in
# pages read back, up to so many measured intervals.
THOROUGH_TRANSACTIONS = 1000
THOROUGH_TURNOVERS = 4
THOROUGH_INTERVALS = 4

# Rates agree within a share, which is wider for real guests by as much as they wait for the host,
# or within so many standard deviations of counting them.
MODELLED_TOLERANCE = 0.04
LIVE_TOLERANCE = 0.07
DEVIATIONS = 2.5

# As shares of a level's scale: a change between windows, and a trend's change so far and to come.
LEAP = 0.10
NOTICEABLE = 0.01
TO_COME = 0.05
TREND_PARTS = 6

# A guest that thrashes can take this long over one step of its balloon.
BALLOON_STALL_S = 30.0
FULL_SHARE = 0.9

# A page is merged only once two scans have found it unchanged.
SCANS_TO_MERGE = 2
# In the history, beside the groups' names.
READ_BACK = "pages read back"


@dataclass(frozen=True)
class Level:
    """Something that can fill or drain, in pages."""

    name: str
    scale_pages: float


class Steadiness:
    """Follows the load from its start. The experiment's times are those of the clock."""

    def __init__(
        self, experiment: Experiment, first: Sample, primed_s: float, limit_s: float, thorough: bool
    ) -> None:
        self._experiment = experiment
        self._groups = experiment.server_groups()
        self._storage = experiment.storage_by_user()
        self._first = first
        self._primed_s = primed_s
        self._limit_s = limit_s
        self._thorough = thorough
        self._round_s = longest_round_s(experiment)
        self._vmrm = experiment.vmrm if has_vmrm(experiment) else None
        self._history = History(first["time_s"])
        self._samples = deque([first])
        self._decisions: Sequence[Decision] = ()
        self._levels: list[Level] = []

    def add(self, tick: Span, decisions: Sequence[Decision]) -> None:
        self._decisions = decisions
        levels = dict(self._read_levels(tick.end))
        self._levels = list(levels)
        values: dict[Hashable, float] = {READ_BACK: tick.rate("dasd_in", "guest_swap_in")}
        values.update(levels.items())
        for group in self._groups:
            values[group.name] = tick.of(group.userids).transactions / tick.seconds
        self._history.add(tick.end["time_s"], values)
        self._samples.append(tick.end)
        recent_s = max(self._round_s or 0, self._least_window_s())
        while self._samples[1]["time_s"] <= tick.end["time_s"] - recent_s:
            self._samples.popleft()

    def window_s(self) -> float:
        """It grows with the wait, so that slow swings and chance average out in the end."""
        history, run = self._history, self._experiment.run
        waited_s = history.now_s - history.began_s
        wanted = [self._least_window_s(), *self._slow_cycles_s()]
        if self._thorough and waited_s:
            since_s = history.now_s - waited_s / 2
            rate = sum(history.mean(group.name, since_s, history.now_s) for group in self._groups)
            enough_s = max(THOROUGH_TRANSACTIONS / rate if rate else 0.0, self._mixing_s(since_s))
            wanted += [run.measure / 2, min(enough_s, THOROUGH_INTERVALS * run.measure)]
        affordable_s = max(WINDOW_LIMITS_S[0] * run.dilation, self._limit_s / 4)
        window_s = max(min(max(wanted), affordable_s), WINDOW_SHARE * waited_s)
        if self._round_s:
            return max(1, round(window_s / self._round_s)) * self._round_s
        return window_s

    def obstacle(self) -> str | None:
        """What is not steady yet, or None."""
        history, window_s = self._history, self.window_s()
        start_s = history.now_s - 2 * window_s
        if history.now_s - history.began_s < (wait_s := self._experiment.run.wait):
            return f"run.wait asks for {wait_s:.0f} s"
        if start_s < history.began_s - window_s / 100:
            return f"judging the rates takes {2 * window_s:.0f} s"
        recent = Span(self._samples[0], self._samples[-1])
        return (
            leftovers(self._experiment, self._primed_s, recent)
            or self._vmrm_waits()
            or self._scanner_waits()
            or self._change(start_s, history.now_s - window_s, DEVIATIONS, MODELLED_TOLERANCE)
        )

    def afterthought(self, measured: Span, window_s: float, allow_chance: bool) -> str | None:
        """How the measured interval differs from the two windows before it, or None."""
        began_s = measured.start["time_s"]
        start_s = max(self._history.began_s, began_s - 2 * window_s)
        leeway = (DEVIATIONS, 2 * MODELLED_TOLERANCE) if allow_chance else (0, MODELLED_TOLERANCE)
        change = self._change(start_s, began_s, *leeway)
        return change and f"while measuring, {change}"

    def _change(
        self, start_s: float, middle_s: float, deviations: float, share: float
    ) -> str | None:
        changes = (
            self._targets_change(middle_s),
            *(self._level_change(level, start_s, middle_s) for level in self._levels),
            *(self._rate_change([g], start_s, middle_s, DEVIATIONS, share) for g in self._groups),
            self._rate_change(self._groups, start_s, middle_s, deviations, share),
        )
        return next(filter(None, changes), None)

    def _least_window_s(self) -> float:
        run = self._experiment.run
        shortest, longest = (run.dilation * limit_s for limit_s in WINDOW_LIMITS_S)
        return min(max(WINDOW_SHARE * run.measure, shortest), longest)

    def _mixing_s(self, since_s: float) -> float:
        """Paging and swapping regroup pages, which moves the rate slowly and shows in no level."""
        storage, devices = self._first["storage"], self._first["devices"]
        pages_per_s = self._history.mean(READ_BACK, since_s, self._history.now_s)
        waiting = pages_per_s / devices["block_pages"] * devices["io_ms"] / 1000
        clients = sum(group.clients for group in self._groups)
        if waiting <= WAITING_SHARE * clients and not reads_queue(waiting, devices):
            return 0.0
        return THOROUGH_TURNOVERS * (storage["frames"] + storage["xstor_pages"]) / pages_per_s

    def _slow_cycles_s(self) -> Iterator[float]:
        """VMRM acts once an interval, MOM on its averages, and Linux writes back in bursts."""
        experiment = self._experiment
        if self._vmrm:
            averages = experiment.run.mode.policy == "mom"
            yield self._vmrm.interval * (max(1, self._vmrm.history / 2) if averages else 1)
        if delay_s := writeback_delay_s(experiment):
            yield delay_s

    def _read_levels(self, sample: Sample) -> Iterator[tuple[Level, float]]:
        storage, users = sample["storage"], users_by_id(sample)
        memory = storage["frames"] + storage["xstor_pages"]
        last = self._decisions[-1].guests if self._decisions else ()
        targets = {guest.userid: guest.target_pages for guest in last}
        for group in self._groups:
            guests = [users[userid] for userid in group.userids]
            scale = min(
                memory, sum(self._storage[userid] for userid in group.machines) / PAGE_BYTES
            )
            near = sum(g["resident_pages"] + g["shared_pages"] + g["xstor_pages"] for g in guests)
            of = f"group {group.name}" if self._experiment.groups else "the servers"
            yield Level(f"the memory of {of}", scale), near
            yield (
                Level(f"the balloons of {of}", scale),
                sum(targets.get(u, 0) for u in group.userids),
            )
        yield Level("paging space in use", memory), storage["paging_used"]
        yield Level("the minidisk cache", memory), cache_pages(sample)
        yield Level("the memory saved by merging", memory), sample["ksm"]["pages_sharing"]

    def _vmrm_waits(self) -> str | None:
        if not self._vmrm:
            return None
        if not self._decisions or self._decisions[-1].time_s <= self._history.began_s:
            return "VMRM has not seen a whole interval of the load"
        if self._decisions[-1].growth_pending and self._targets_should_rest():
            return "VMRM is about to let guests grow"
        return "balloons are still filling" if self._balloons_fill() else None

    def _balloons_fill(self) -> bool:
        """They are well short of their targets, and these or they have grown lately."""
        if not self._targets_should_rest():
            return False
        since_s = self._history.now_s - BALLOON_STALL_S * self._experiment.run.dilation
        earlier = next((d for d in reversed(self._decisions) if d.time_s <= since_s), None)
        asked, given = _balloon_pages(self._decisions[-1])
        asked_before, given_before = _balloon_pages(earlier) if earlier else (0, 0)
        has_grown = max(asked - asked_before, given - given_before) > NOTICEABLE * asked
        return given < FULL_SHARE * asked and has_grown

    def _targets_should_rest(self) -> bool:
        """The other policies never stop adjusting, and a swinging load keeps any policy busy."""
        last = self._decisions[-1] if self._decisions else None
        is_classic = last is not None and last.policy == "classic"
        return (
            is_classic and not self._round_s and "oscillation" not in self._decisions[-1].warnings
        )

    def _targets_change(self, since_s: float) -> str | None:
        for decision in reversed(self._decisions) if self._targets_should_rest() else ():
            if decision.time_s < since_s:
                break
            if any(guest.action in ("shrink", "grow") for guest in decision.guests):
                return "VMRM changed its targets"
        return None

    def _scanner_waits(self) -> str | None:
        ksm = self._samples[-1]["ksm"]
        if (
            ksm["run"] == 1
            and ksm["full_scans"] < self._first["ksm"]["full_scans"] + SCANS_TO_MERGE
        ):
            return "the page scanner has not been round twice; ksm.scale speeds it up"
        return None

    def _level_change(self, level: Level, start_s: float, middle_s: float) -> str | None:
        history = self._history
        before = history.mean(level, start_s, middle_s)
        after = history.mean(level, middle_s, history.now_s)
        if abs(after - before) <= LEAP * level.scale_pages and not self._trends(level, start_s):
            return None
        before, after = before / PAGES_PER_MIB, after / PAGES_PER_MIB
        return f"{level.name} went from {before:.0f} to {after:.0f} MiB"

    def _trends(self, level: Level, start_s: float) -> bool:
        """Whether it moves one way only, and has far to go. Parts of a round would always move."""
        history, parts = self._history, TREND_PARTS
        if self._round_s:
            rounds = int((history.now_s - start_s) / self._round_s + 0.01)
            if rounds < 3:
                return False
            parts = 3 if rounds < parts else parts
            start_s = history.now_s - rounds // parts * parts * self._round_s
        means = history.means(level, start_s, parts)
        whole = means[-1] - means[0]
        if abs(whole) < NOTICEABLE * level.scale_pages:
            return False
        if any((later - earlier) / whole < -0.02 for earlier, later in pairwise(means)):
            return False
        first, second = (abs(b - a) for a, b in pairwise(history.means(level, start_s, 3)))
        thirds_to_come = HORIZON * self._experiment.run.measure / ((history.now_s - start_s) / 3)
        if second < first:  # The sum of a geometric series.
            thirds_to_come = min(thirds_to_come, second / (first - second))
        return second * thirds_to_come > TO_COME * level.scale_pages

    def _rate_change(
        self,
        groups: Sequence[ServerGroup],
        start_s: float,
        middle_s: float,
        deviations: float,
        share: float,
    ) -> str | None:
        stretches = (start_s, middle_s), (middle_s, self._history.now_s)
        before, after = (
            sum(self._history.mean(g.name, *each) for g in groups) for each in stretches
        )
        rate, offered = max(before, after), offered_by(groups)
        waiting = max(0.0, 1 - min(before, after) / offered) if offered else 1.0
        clients = sum(group.clients for group in groups)
        chance = math.hypot(
            *(counting_error(rate, end - start, waiting, clients) for start, end in stretches)
        )
        tolerance = share if self._thorough else LIVE_TOLERANCE * (1 + waiting)
        if abs(after - before) <= max(tolerance * rate, deviations * chance):
            return None
        whose = "the rate" if len(groups) == len(self._groups) else f"group {groups[0].name}"
        return f"{whose} went from {before:.1f} to {after:.1f} tx/s"


def _balloon_pages(decision: Decision) -> tuple[int, int]:
    """What VMRM has asked for, and how much of that it has got."""
    pairs = [(guest.target_pages, guest.actual_pages or 0) for guest in decision.guests]
    return sum(asked for asked, _ in pairs), sum(map(min, pairs))
