"""What one guest uses, and what its present size costs it."""

from dataclasses import dataclass

from vmrm.guest_stats import fresh_stats, rise
from vmrm.sample import GuestStats, UserSample

# A guest hurts when it waits for this many pages a second that more memory would have kept.
HURT_PAGES_PER_S = 32
# Refaults through the minidisk cache are cheap while it misses no more than this share.
CHEAP_MISS_SHARE = 0.1
# A guest's load has gone when its processor time and its pain are this far below their peaks.
QUIET_SHARE = 1 / 3
# A balloon that has reached its target is taken to have got there within this time.
BALLOON_SETTLES_S = 3.0
# Statistics with times closer than this are the same ones.
SAME_STATS_S = 0.05


@dataclass
class Strain:
    """`used_pages` is None for a guest that sends no statistics; then nothing else is known."""

    used_pages: int | None = None
    # What it could give up only by swapping.
    firm_pages: int = 0
    # Pages a second that come from, or go to, a real disk for lack of memory.
    pain_per_s: float = 0.0
    refaults_per_s: float = 0.0
    # The worst pain under its present load: what is at stake if it is shrunk.
    stake_per_s: float = 0.0
    _peak_cpu: float = 0.0
    _stats: GuestStats | None = None
    _stats_time_s: float = 0.0
    _balloon_pages: int = 0
    _balloon_still_since_s: float = 0.0
    _inflated_s: float = -1.0

    @property
    def hurts(self) -> bool:
        return self.pain_per_s >= HURT_PAGES_PER_S

    @property
    def refaults(self) -> bool:
        return self.refaults_per_s >= HURT_PAGES_PER_S

    def follow_balloon(self, pages: int, at_target: bool, before_s: float, now_s: float) -> None:
        if pages != self._balloon_pages:
            settled_s = before_s + BALLOON_SETTLES_S
            self._balloon_still_since_s = min(now_s, settled_s) if at_target else now_s
            if pages > self._balloon_pages:
                self._inflated_s = self._balloon_still_since_s
            self._balloon_pages = pages

    def follow(
        self, before: UserSample, now: UserSample, now_s: float, seconds: float, miss_share: float
    ) -> None:
        stats = fresh_stats(now)
        if stats is None:
            self.used_pages, self._stats = None, None
            self.pain_per_s = self.refaults_per_s = self.stake_per_s = 0.0
            return
        size, stats_time_s = now["storage_pages"] - self._balloon_pages, now_s - stats["age_s"]
        # Free pages that were counted while the balloon moved belong to some other size.
        if stats_time_s >= self._balloon_still_since_s and stats["free_pages"] is not None:
            self.used_pages = max(0, size - stats["free_pages"])
            available = stats["available_pages"]
            self.firm_pages = self.used_pages if available is None else size - available
        if self.used_pages is not None:
            self.used_pages = min(self.used_pages, size)
            self.firm_pages = max(0, min(self.firm_pages, self.used_pages))
        if self._stats is None or stats_time_s > self._stats_time_s + SAME_STATS_S:
            if self._stats:
                cached_per_s = (_cached_reads(now) - _cached_reads(before)) / seconds
                self._rate(self._stats, stats, stats_time_s, cached_per_s, miss_share)
            self._stats, self._stats_time_s = stats, stats_time_s
        self._weigh((now["cpu_s"] - before["cpu_s"]) / seconds)

    def _rate(
        self, old: GuestStats, new: GuestStats, time_s: float, cached_per_s: float, missed: float
    ) -> None:
        seconds = time_s - self._stats_time_s
        swapped_in = rise(old["swap_in"], new["swap_in"]) or 0
        refaults = rise(old["refaults"], new["refaults"])
        if refaults is None:  # A stock kernel does not count them.
            refaults = rise(old["major_faults"], new["major_faults"]) or 0
        file_refaults = max(0, refaults - swapped_in) / seconds
        dear_share = 1.0
        if cached_per_s > 0 and cached_per_s >= file_refaults / 4:
            dear_share = missed if missed > CHEAP_MISS_SHARE else 0.0
        # What the balloon itself pushes out may never be needed again.
        is_pushed = self._inflated_s > self._stats_time_s
        swapped_out = 0 if is_pushed else rise(old["swap_out"], new["swap_out"]) or 0
        self.refaults_per_s = file_refaults
        self.pain_per_s = max(swapped_in, swapped_out) / seconds + dear_share * file_refaults
        if rise(old["oom_kills"], new["oom_kills"]):
            self.pain_per_s = max(self.pain_per_s, self.used_pages or 0, HURT_PAGES_PER_S)

    def _weigh(self, cpu: float) -> None:
        """Pain also ends when a guest gets what it needs, but then its work goes on."""
        is_quiet = cpu < QUIET_SHARE * self._peak_cpu
        if is_quiet and self.pain_per_s < QUIET_SHARE * self.stake_per_s:
            self.stake_per_s = 0.0
        if self.hurts:
            self.stake_per_s = max(self.stake_per_s, self.pain_per_s)
        self._peak_cpu = max(self._peak_cpu, cpu) if self.stake_per_s else 0.0


def _cached_reads(user: UserSample) -> int:
    return user["counters"]["mdc_hits"] + user["counters"]["mdc_misses"]
