"""Rates and levels over time, kept as running totals so that any stretch has a mean."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping


class History:
    def __init__(self, began_s: float) -> None:
        self.began_s = self.now_s = began_s
        self._times_s = [began_s]
        self._totals: dict[Hashable, list[float]] = {}

    def add(self, time_s: float, values: Mapping[Hashable, float]) -> None:
        """Each value has held since the last call. Every call has the same keys."""
        seconds, self.now_s = time_s - self.now_s, time_s
        self._times_s.append(time_s)
        for key, value in values.items():
            totals = self._totals.setdefault(key, [0.0])
            totals.append(totals[-1] + value * seconds)

    def mean(self, key: Hashable, start_s: float, end_s: float) -> float:
        return (self._total(key, end_s) - self._total(key, start_s)) / (end_s - start_s)

    def means(self, key: Hashable, start_s: float, parts: int) -> list[float]:
        """Over equal parts of the time from `start_s` until now."""
        part_s = (self.now_s - start_s) / parts
        starts = (start_s + part * part_s for part in range(parts))
        return [self.mean(key, at_s, at_s + part_s) for at_s in starts]

    def _total(self, key: Hashable, time_s: float) -> float:
        times, totals = self._times_s, self._totals[key]
        after = min(max(1, bisect_left(times, time_s)), len(times) - 1)
        share = (time_s - times[after - 1]) / (times[after] - times[after - 1])
        return totals[after - 1] + share * (totals[after] - totals[after - 1])
