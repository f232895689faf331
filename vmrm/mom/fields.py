"""MOM's fields, from CP's samples. Memory is in kB. What a sample lacks is None, never zero."""

from datetime import datetime

from cpbase.sample import Counters, GuestStats, Sample, UserSample
from cpbase.units import KIB_PER_PAGE
from vmrm.balloon import Balloon
from vmrm.mom.entity import Row
from vmrm.observation import free_kib, fresh_stats, rise
from vmrm.settings import Interface

# What oVirt reports for a guest whose processors have no limit.
_UNLIMITED_CPUS = {"vcpu_quota": -1, "vcpu_period": 100_000, "vcpu_user_limit": 100}


def host_row(before: Sample, now: Sample, clock: datetime) -> Row:
    storage = now["storage"]
    guests = [user for user in now["users"] if user["guest"] and user["logged_on"]]
    free = max(0, storage["free_frames"])
    units = ("year", "month", "day", "hour", "minute", "second", "microsecond")
    return {
        "mem_available": _kib(storage["frames"]),
        "mem_unused": _kib(free),
        "mem_free": free_kib(now),
        "anon_pages": _kib(storage["frames"] - free - now["mdc"]["storage_pages"]),
        "swap_in": _paged_in(now["counters"]) - _paged_in(before["counters"]),
        "swap_out": now["counters"]["stolen_stable"] - before["counters"]["stolen_stable"],
        "swap_total": _kib(storage["xstor_pages"] + storage["paging_pages"]),
        "swap_usage": _kib(sum(user["xstor_pages"] + user["dasd_pages"] for user in guests)),
        "cpu_count": now["processors"],
        **{f"time_{unit}": getattr(clock, unit) for unit in units},
        **{f"ksm_{name}": value for name, value in now["ksm"].items() if isinstance(value, int)},
        "ksm_merge_across_nodes": 1,
        "ksm_shareable": _kib(sum(user["storage_pages"] for user in guests)),
    }


def guest_row(
    before: UserSample | None,
    now: UserSample,
    seconds: float,
    balloon: Balloon,
    floor: int,
    interface: Interface,
) -> Row:
    """`before` is None if the guest has logged on or been reset since the last sample."""
    whole = now["storage_pages"]
    row: dict[str, float | None] = {
        "balloon_cur": _kib(whole - balloon.held_pages(now)),
        "balloon_asked": _kib(whole - balloon.target_pages),
        "balloon_min": _kib(min(floor, whole)),
        "balloon_max": _kib(whole),
        "rss": now["resident_pages"] + now["shared_pages"],
        "vcpu_count": now["cpus"],
        **_UNLIMITED_CPUS,
    }
    if before:
        old, new = before["counters"], now["counters"]
        row["host_minor_faults"] = _minor_faults(new) - _minor_faults(old)
        row["host_major_faults"] = new["dasd_in"] - old["dasd_in"]
    if stats := fresh_stats(now):
        total, free, cache = stats["total_pages"], stats["free_pages"], stats["cache_pages"]
        row |= {
            # libvirt's balloon does not give way unless asked to, so there it lowers MemTotal.
            "mem_available": None
            if total is None
            else _kib(max(0, total - balloon.held_pages(now))),
            "mem_unused": _kib(free),
            "mem_free": None if free is None or cache is None else _kib(free + cache),
            "mem_usable": _kib(stats["available_pages"]),
            "mem_cache": _kib(cache),
        }
        earlier = before["stats"] if before else None
        row["refaults"] = rise(earlier["refaults"], stats["refaults"]) if earlier else None
        old_counts = _counts(earlier) if earlier else {}
        for name, count in _counts(stats).items():
            if interface == "libvirt":
                row[name] = count
            elif (risen := rise(old_counts.get(name), count)) is not None:
                row[name] = round(risen / seconds)
    return row


def _counts(stats: GuestStats) -> dict[str, int | None]:
    return {
        "swap_in": _kib(stats["swap_in"]),
        "swap_out": _kib(stats["swap_out"]),
        "major_fault": stats["major_faults"],
        "minor_fault": stats["minor_faults"],
    }


def _kib(pages: int | None) -> int | None:
    return None if pages is None else pages * KIB_PER_PAGE


def _paged_in(counters: Counters) -> int:
    return counters["xstor_in"] + counters["dasd_in"]


def _minor_faults(counters: Counters) -> int:
    return counters["first_touches"] + counters["cow_breaks"] + counters["xstor_in"]
