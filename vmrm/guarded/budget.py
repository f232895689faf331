"""What the guests may have in all, and what it costs CP when they have more."""

from dataclasses import dataclass

from cpbase.sample import Sample
from vmrm.classic import shares
from vmrm.guarded.strain import HURT_PAGES_PER_S
from vmrm.observation import Observation

# What is planned for; the rest absorbs bursts.
USABLE_SHARE = 0.95
# Below this share of free frames, memory that guests have freed is worth taking back.
TIGHT_SHARE = 0.25
# Intervals for which the minidisk cache keeps its room after it was last read.
CACHE_INTERVALS = 5
# It gets no more than it would fill in this time, so that a few stray reads squeeze nobody.
CACHE_FILL_S = 10.0
MISS_RATE_DECAY = 0.7
# CP thrashes when its paging volumes are this busy for this long, mostly with pages that return.
THRASHING_BUSY_SHARE = 0.7
THRASHING_INTERVALS = 3


@dataclass(frozen=True)
class Budget:
    cache_room_pages: int
    # A page in xstor is no disk I/O away, so needs may fill that too. Clean cache may not.
    need_pages: int
    want_pages: int


class HostWatch:
    def __init__(self) -> None:
        self.miss_share = 0.0
        self._intervals_since_cache_read = CACHE_INTERVALS
        self._misses_per_s = 0.0
        self._thrashing_intervals = 0

    @property
    def thrashes(self) -> bool:
        return self._thrashing_intervals >= THRASHING_INTERVALS

    def follow(self, before: Sample, now: Sample) -> None:
        old, new, seconds = before["counters"], now["counters"], now["time_s"] - before["time_s"]
        misses = new["mdc_misses"] - old["mdc_misses"]
        reads = misses + new["mdc_hits"] - old["mdc_hits"]
        self.miss_share = misses / max(reads, 1)
        self._misses_per_s = max(misses / seconds, MISS_RATE_DECAY * self._misses_per_s)
        is_read = reads >= HURT_PAGES_PER_S * seconds
        self._intervals_since_cache_read = 0 if is_read else self._intervals_since_cache_read + 1
        busy_s = (now["paging_busy_s"] - before["paging_busy_s"]) / now["devices"]["paging_volumes"]
        comes_back = 2 * (new["dasd_in"] - old["dasd_in"]) > new["dasd_out"] - old["dasd_out"]
        thrashes = comes_back and busy_s > THRASHING_BUSY_SHARE * seconds
        self._thrashing_intervals = self._thrashing_intervals + 1 if thrashes else 0

    def budget(
        self, sample: Sample, seen: Observation, others: int, cold: int, ballooned: bool
    ) -> Budget:
        """`others` is what CP holds for the guests of no policy, or of another one."""
        is_read = self._intervals_since_cache_read < CACHE_INTERVALS
        fillable = int(shares.CACHE_HEADROOM * seen.cache_pages + CACHE_FILL_S * self._misses_per_s)
        cache_room = min(shares.cache_room(seen, ballooned), fillable) if is_read else 0
        # These count towards a guest's size, but take no frame.
        saved = sample["ksm"]["pages_sharing"] + cold
        needs = int(USABLE_SHARE * (seen.frames + seen.xstor_pages)) - cache_room
        wants = min(needs, int(USABLE_SHARE * seen.frames))
        return Budget(cache_room, *(max(0, pages + saved - others) for pages in (needs, wants)))


def is_tight(sample: Sample, seen: Observation) -> bool:
    could_overflow = sum(use.user["storage_pages"] for use in seen.guests.values()) > seen.frames
    free = sample["storage"]["free_frames"] + sample["mdc"]["storage_pages"]
    return could_overflow and free < TIGHT_SHARE * seen.frames
