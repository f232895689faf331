"""What a guest's present size costs it, by its own count of refaults and swapping."""

from cpbase.sample import GuestStats, UserSample
from vmrm.guarded.footprint import SAME_STATS_S, Footprint, cached_reads
from vmrm.observation import fresh_stats, rise

# A guest hurts when it waits for this many pages a second that more memory would have kept.
HURT_PAGES_PER_S = 32
# Refaults through the minidisk cache are cheap while it misses no more than this share.
CHEAP_MISS_SHARE = 0.1
# A guest's load has gone when its processor time and its pain are this far below their peaks.
QUIET_SHARE = 1 / 3
# A stalled disk has the same effect for a moment, so a guest that still misses pages must stay so.
QUIET_INTERVALS = 4


class Strain:
    def __init__(self) -> None:
        # Pages a second that come from, or go to, a real disk for lack of memory.
        self.pain_per_s = 0.0
        self.refaults_per_s = 0.0
        # It swaps, or has run out of memory.
        self.is_starved = False
        # The worst pain under its present load: what is at stake if it is shrunk.
        self.stake_per_s = 0.0
        self._peak_cpu = 0.0
        self._quiet_intervals = 0
        self._stats: GuestStats | None = None
        self._stats_s = 0.0

    @property
    def hurts(self) -> bool:
        return self.pain_per_s >= HURT_PAGES_PER_S

    @property
    def refaults(self) -> bool:
        return self.refaults_per_s >= HURT_PAGES_PER_S

    def follow(
        self,
        before: UserSample,
        now: UserSample,
        now_s: float,
        seconds: float,
        footprint: Footprint,
        miss_share: float,
    ) -> None:
        stats = fresh_stats(now)
        if stats is None:
            self.pain_per_s = self.refaults_per_s = self.stake_per_s = 0.0
            self.is_starved, self._stats = False, None
            return
        stats_s = now_s - stats["age_s"]
        if self._stats is None or stats_s > self._stats_s + SAME_STATS_S:
            if self._stats:
                cached_per_s = (cached_reads(now) - cached_reads(before)) / seconds
                was_pushed = footprint.inflated_until_s > self._stats_s
                self._count(self._stats, stats, stats_s - self._stats_s, was_pushed)
                self._add_refaults(cached_per_s, miss_share)
            self._stats, self._stats_s = stats, stats_s
        self._weigh((now["cpu_s"] - before["cpu_s"]) / seconds)

    def _count(self, old: GuestStats, new: GuestStats, seconds: float, was_pushed: bool) -> None:
        swapped_in = rise(old["swap_in"], new["swap_in"]) or 0
        # What the balloon itself pushes out may never be needed again.
        swapped_out = 0 if was_pushed else rise(old["swap_out"], new["swap_out"]) or 0
        refaults = rise(old["refaults"], new["refaults"])
        if refaults is None:  # A stock kernel does not count them.
            refaults = rise(old["major_faults"], new["major_faults"]) or 0
        self.refaults_per_s = max(0, refaults - swapped_in) / seconds
        self.pain_per_s = max(swapped_in, swapped_out) / seconds
        if rise(old["oom_kills"], new["oom_kills"]):
            self.pain_per_s = max(self.pain_per_s, HURT_PAGES_PER_S)
        self.is_starved = self.hurts

    def _add_refaults(self, cached_per_s: float, miss_share: float) -> None:
        # The two rates are of different stretches of time, so they agree only roughly.
        if cached_per_s < self.refaults_per_s / 4:
            self.pain_per_s += self.refaults_per_s
        elif miss_share > CHEAP_MISS_SHARE:
            self.pain_per_s += miss_share * self.refaults_per_s

    def _weigh(self, cpu: float) -> None:
        """Pain also ends when a guest gets what it needs, but then its work goes on."""
        is_quiet = cpu < QUIET_SHARE * self._peak_cpu
        is_quiet &= self.pain_per_s < QUIET_SHARE * self.stake_per_s
        self._quiet_intervals = self._quiet_intervals + 1 if is_quiet else 0
        misses_pages = self.hurts or self.refaults
        if self._quiet_intervals >= (QUIET_INTERVALS if misses_pages else 1):
            self.stake_per_s, self._quiet_intervals = 0.0, 0
        if self.hurts:
            self.stake_per_s = max(self.stake_per_s, self.pain_per_s)
        self._peak_cpu = max(self._peak_cpu, cpu) if self.stake_per_s else 0.0
