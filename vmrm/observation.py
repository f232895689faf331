"""What monitor samples say, and what happened between two, in the terms that policies need."""

from dataclasses import dataclass

from cpbase.sample import GuestStats, Sample, UserSample, cache_pages, users_by_id
from cpbase.units import KIB_PER_PAGE

# CP is short of storage when it takes or reads back this share of its frames each second.
SHORTAGE_SHARE_PER_S = 0.0002
# A guest that reads its disks or touches new pages this often would use more storage.
HUNGRY_READS_PER_S = 0.5
HUNGRY_TOUCHES_PER_S = 64
# A cache that grows by more than this share in an interval has not got all that it wants.
CACHE_GROWTH_SHARE = 0.02

# A guest's own statistics count as missing when they are older: it has stopped answering.
STALE_S = 30.0


@dataclass(frozen=True)
class GuestUse:
    user: UserSample
    # None if the guest logged on or was reset during the interval, so that rates are unknown.
    hungry: bool | None

    @property
    def held_pages(self) -> int:
        """Pages that CP keeps for the guest, in any tier. A merged page counts for each user."""
        user = self.user
        in_storage = user["resident_pages"] + user["shared_pages"]
        return in_storage + user["xstor_pages"] + user["dasd_pages"]

    @property
    def demand_pages(self) -> int:
        """A guest is taken to want all its storage unless it is known to be content."""
        return self.held_pages if self.hungry is False else self.user["storage_pages"]


@dataclass(frozen=True)
class Observation:
    # Without those of CP's own tables.
    frames: int
    xstor_pages: int
    # Steals of pages in use, plus reads from paging DASD. Unused pages cost nothing to take.
    pressure_per_s: float
    cache_pages: int
    cache_xstor_pages: int
    cache_max_pages: int
    # The minidisk cache has stopped growing although it could, so its size is its need.
    cache_content: bool
    guests: dict[str, GuestUse]

    @property
    def shortage(self) -> bool:
        return self.pressure_per_s > SHORTAGE_SHARE_PER_S * self.frames

    @property
    def idle(self) -> bool:
        return not self.shortage and all(use.hungry is False for use in self.guests.values())

    @property
    def situation(self) -> str:
        if self.shortage:
            return f"shortage: CP steals or reads back {self.pressure_per_s:.0f} pages/s"
        return "no shortage, and the guests are idle" if self.idle else "no shortage"


def observe(before: Sample, now: Sample) -> Observation:
    seconds = now["time_s"] - before["time_s"]
    earlier = users_by_id(before)
    mdc = now["mdc"]
    cache_max = mdc["storage_limits"]["max_pages"] + mdc["xstor_limits"]["max_pages"]
    return Observation(
        frames=now["storage"]["frames"] - now["storage"]["cp_frames"],
        xstor_pages=now["storage"]["xstor_pages"],
        pressure_per_s=(_pressure(now) - _pressure(before)) / seconds,
        cache_pages=cache_pages(now),
        cache_xstor_pages=mdc["xstor_pages"],
        cache_max_pages=cache_max if mdc["on"] else 0,
        cache_content=_cache_content(before, now),
        guests={
            user["userid"]: GuestUse(user, _hungry(earlier.get(user["userid"]), user, seconds))
            for user in now["users"]
            if user["guest"] and user["logged_on"]
        },
    )


def free_kib(sample: Sample) -> int:
    """Linux counts its page cache as free here, and the minidisk cache is CP's."""
    return (
        max(0, sample["storage"]["free_frames"]) + sample["mdc"]["storage_pages"]
    ) * KIB_PER_PAGE


def fresh_stats(user: UserSample) -> GuestStats | None:
    stats = user["stats"]
    return stats if stats and stats["age_s"] <= STALE_S else None


def rise(before: int | None, now: int | None) -> int | None:
    return None if before is None or now is None or now < before else now - before


def _pressure(sample: Sample) -> int:
    counters = sample["counters"]
    return counters["stolen_stable"] + counters["stolen_volatile"] + counters["dasd_in"]


def _cache_content(before: Sample, now: Sample) -> bool:
    hits = now["counters"]["mdc_hits"] - before["counters"]["mdc_hits"]
    misses = now["counters"]["mdc_misses"] - before["counters"]["mdc_misses"]
    return hits > 0 and misses <= CACHE_GROWTH_SHARE * min(hits, cache_pages(now))


def _hungry(before: UserSample | None, now: UserSample, seconds: float) -> bool | None:
    if before is None or before["resets"] != now["resets"]:
        return None
    reads = now["counters"]["disk_reads"] - before["counters"]["disk_reads"]
    touches = now["counters"]["first_touches"] - before["counters"]["first_touches"]
    return reads >= HUNGRY_READS_PER_S * seconds or touches >= HUNGRY_TOUCHES_PER_S * seconds
