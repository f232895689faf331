"""Notices when balloons do harm, or nothing, whichever policy moves them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from cpbase.sample import Sample, UserSample, users_by_id
from cpbase.units import PAGES_PER_MIB
from cpbase.words import some_of
from vmrm.decision import GuestDecision

# How long it takes to believe that a guest is starved, or deaf.
STARVED_DECISIONS = 3
DEAF_AFTER_S = 10.0
# A guest is starved if it reads this much from its disks while this share of storage is free.
STARVED_PAGES_PER_S = 32
SPARE_SHARE = 0.2
# A policy oscillates if a guest's size swings by this share so often within so many decisions.
SWING_SHARE = 0.1
SWINGS = 4
REMEMBERED_DECISIONS = 150


@dataclass
class _Record:
    resets: int
    starved: int = 0
    # Since when it has had a target and given nothing.
    asked_s: float | None = None
    # The furthest that its balloon has gone in its present direction.
    extreme_pages: int = 0
    inflating: bool = True
    swings: deque[int] = field(default_factory=lambda: deque(maxlen=SWINGS))


class Alarms:
    def __init__(self, first: Sample, floor_pages: int) -> None:
        self._previous = first
        self._floor_pages = floor_pages
        self._records: dict[str, _Record] = {}
        self._decisions = 0

    def after(self, sample: Sample, guests: Sequence[GuestDecision]) -> dict[str, str]:
        """Those that hold now, by kind."""
        users, earlier = users_by_id(sample), users_by_id(self._previous)
        seconds, storage = sample["time_s"] - self._previous["time_s"], sample["storage"]
        has_spare = storage["free_frames"] >= SPARE_SHARE * storage["frames"]
        self._previous, self._decisions = sample, self._decisions + 1
        starved, deaf, swinging, small = [], [], [], []
        for guest in guests:
            user = users[guest.userid]
            record = self._records.get(guest.userid)
            if record is None or record.resets != user["resets"]:
                record = self._records[guest.userid] = _Record(user["resets"])
            reads = _pages_read(user) - _pages_read(earlier[guest.userid])
            suffers = has_spare and guest.target_pages and reads >= STARVED_PAGES_PER_S * seconds
            record.starved = record.starved + 1 if suffers else 0
            starved += [guest.userid] * (record.starved >= STARVED_DECISIONS)
            deaf += [guest.userid] * _is_deaf(record, guest, user, sample["time_s"])
            swinging += [guest.userid] * self._swings(record, guest, user)
            small += [guest.userid] * (user["storage_pages"] <= self._floor_pages)
        free_mib, floor_mib = (
            storage["free_frames"] // PAGES_PER_MIB,
            self._floor_pages // PAGES_PER_MIB,
        )
        texts = {
            "starvation": (
                starved,
                "a guest starved by its balloon: {} must read from disk what it gave up, while "
                f"{free_mib} MiB of storage are free",
            ),
            "ignored": (
                deaf,
                "a guest that ignores VMRM: {} gave no page back; check its cmm.sender and that "
                "its balloon driver is loaded",
            ),
            "oscillation": (swinging, "a policy that oscillates: it shrinks and grows {} by turns"),
            "floor": (
                small,
                f"vmrm.floor of {floor_mib} MiB is not below the size of {{}}, which never shrinks",
            ),
        }
        return {kind: text.format(some_of(ids)) for kind, (ids, text) in texts.items() if ids}

    def _swings(self, record: _Record, guest: GuestDecision, user: UserSample) -> bool:
        back = (record.extreme_pages - guest.target_pages) * (1 if record.inflating else -1)
        if back >= SWING_SHARE * user["storage_pages"]:
            record.inflating = not record.inflating
            record.swings.append(self._decisions)
            record.extreme_pages = guest.target_pages
        elif back < 0:
            record.extreme_pages = guest.target_pages
        swings = record.swings
        return len(swings) == SWINGS and self._decisions - swings[0] < REMEMBERED_DECISIONS


def _pages_read(user: UserSample) -> int:
    counters, stats = user["counters"], user["stats"]
    refaults = stats and stats["refaults"]
    if refaults and not counters["mdc_hits"]:  # Without the cache, every refault is a read.
        return refaults
    return counters["guest_swap_in"] + counters["mdc_misses"]


def _is_deaf(record: _Record, guest: GuestDecision, user: UserSample, now_s: float) -> bool:
    if not guest.target_pages or user["counters"]["ballooned_pages"]:
        record.asked_s = None
        return False
    record.asked_s = now_s if record.asked_s is None else record.asked_s
    return now_s - record.asked_s >= DEAF_AFTER_S
