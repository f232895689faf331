"""How much memory a guest uses. Its statistics lag, so CP's own counters correct them."""

from cpbase.sample import UserSample
from cpbase.units import PAGES_PER_MIB
from vmrm.observation import fresh_stats

# A balloon that has reached its target is taken to have got there within this time.
BALLOON_SETTLES_S = 3.0
# Statistics with times closer than this are the same ones.
SAME_STATS_S = 0.05
# A guest is growing if it has taken this many more pages, or this many times its processor time.
GROWTH_PAGES = 2 * PAGES_PER_MIB
CPU_JUMP = 2.0
NEGLIGIBLE_CPU = 0.01
# A larger change is one step, such as a program's end, and no sign of the next one.
MOST_SWING_SHARE = 0.25


def cached_reads(user: UserSample) -> int:
    """Pages that it has read through the minidisk cache."""
    return user["counters"]["mdc_hits"] + user["counters"]["mdc_misses"]


class Footprint:
    def __init__(self) -> None:
        # None if the guest does not say.
        self.used_pages: int | None = None
        # What it could give up only by swapping.
        self.firm_pages = 0
        self.cache_pages = 0
        # It may have less free memory than it last said.
        self.is_growing = True
        # How far its use moved between its last two counts.
        self.swing_pages = 0
        self.balloon_pages = 0
        self.inflated_until_s = -1.0
        self._balloon_still_since_s = 0.0
        self._counted_s = -1.0
        self._counted_pages = 0
        self._counted_cpu = 0.0

    def follow_balloon(self, pages: int, at_target: bool, before_s: float, now_s: float) -> None:
        if pages == self.balloon_pages:
            return
        settled_s = before_s + BALLOON_SETTLES_S
        self._balloon_still_since_s = min(now_s, settled_s) if at_target else now_s
        if pages > self.balloon_pages:
            self.inflated_until_s = self._balloon_still_since_s
        self.balloon_pages = pages

    def follow(self, before: UserSample, now: UserSample, now_s: float, seconds: float) -> None:
        stats = fresh_stats(now)
        if stats is None or stats["free_pages"] is None:
            self.used_pages = None
            return
        size, counted_s = now["storage_pages"] - self.balloon_pages, now_s - stats["age_s"]
        touched = now["counters"]["first_touches"] - before["counters"]["first_touches"]
        read = cached_reads(now) - cached_reads(before)
        cpu = (now["cpu_s"] - before["cpu_s"]) / seconds
        # Free pages that were counted while the balloon moved belong to some other size.
        if counted_s > self._counted_s + SAME_STATS_S and counted_s >= self._balloon_still_since_s:
            self.used_pages = max(0, size - stats["free_pages"])
            available = stats["available_pages"]
            self.firm_pages = self.used_pages if available is None else max(0, size - available)
            self.is_growing = self.used_pages > self._counted_pages + GROWTH_PAGES
            swing = abs(self.used_pages - self._counted_pages)
            self.swing_pages = min(swing, int(MOST_SWING_SHARE * self._counted_pages))
            self._counted_s, self._counted_pages = counted_s, self.used_pages
            self._counted_cpu = cpu
            self.cache_pages = max(0, self.used_pages - self.firm_pages)
            since = min(1.0, (stats["age_s"] + 1) / seconds)
            touched, read = int(since * touched), int(since * read)
        if self.used_pages is None:
            return
        # Pages that it has touched since then count as firm, unless it read them from a file.
        self.used_pages = min(self.used_pages + touched, size)
        self.firm_pages = min(self.firm_pages + max(0, touched - read), self.used_pages)
        self.is_growing |= self.used_pages > self._counted_pages + GROWTH_PAGES
        # Pages that it freed earlier are still resident, so using them again shows only as work.
        self.is_growing |= cpu > CPU_JUMP * self._counted_cpu + NEGLIGIBLE_CPU
