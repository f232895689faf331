"""A stretch of a run: the samples at its ends, and what the clients saw in between."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self, cast

from cpbase.sample import Sample, users_by_id
from cpsim.experiment.testbed import Tally


@dataclass
class Span:
    start: Sample
    end: Sample
    tallies: dict[str, Tally] = field(default_factory=dict)
    # Processor time by user. It is summed tick by tick, since a user's own ends at logoff.
    user_cpu_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @classmethod
    def between(cls, start: Sample, end: Sample, tallies: dict[str, Tally]) -> Self:
        span = cls(start, end, tallies)
        earlier = users_by_id(start)
        for userid, user in users_by_id(end).items():
            span.user_cpu_s[userid] = max(0.0, user["cpu_s"] - earlier[userid]["cpu_s"])
        return span

    def of(self, userids: Iterable[str]) -> "Span":
        """With the tallies of these servers alone."""
        return Span(self.start, self.end, {userid: self.tallies[userid] for userid in userids})

    def extend(self, later: "Span") -> None:
        self.end = later.end
        for userid, tally in later.tallies.items():
            if userid not in self.tallies:
                self.tallies[userid] = Tally()
            self.tallies[userid].add(tally)
        for userid, cpu_s in later.user_cpu_s.items():
            self.user_cpu_s[userid] += cpu_s

    @property
    def seconds(self) -> float:
        return self.end["time_s"] - self.start["time_s"]

    @property
    def transactions(self) -> int:
        return sum(tally.transactions for tally in self.tallies.values())

    @property
    def tx_per_s(self) -> float:
        """As a result has it."""
        return round(self.transactions / self.seconds, 2)

    @property
    def total(self) -> Tally:
        """Its counts are those of all servers together."""
        total = Tally()
        for tally in self.tallies.values():
            total.add(tally)
        return total

    @property
    def total_without_latencies(self) -> Tally:
        """Far quicker to add up."""
        total = Tally()
        for tally in self.tallies.values():
            total.add_without_latencies(tally)
        return total

    @property
    def cpu_s(self) -> float:
        """CP, the guests and VMRM."""
        return self.end["cp_cpu_s"] - self.start["cp_cpu_s"] + sum(self.user_cpu_s.values())

    @property
    def counts(self) -> dict[str, int]:
        """How much each of CP's counters grew."""
        before = cast(Mapping[str, int], self.start["counters"])
        after = cast(Mapping[str, int], self.end["counters"])
        return {name: after[name] - before[name] for name in after}

    def rate(self, *counters: str) -> float:
        counts = self.counts
        return sum(counts[name] for name in counters) / self.seconds
