"""Divides storage among guests, the dearest shortfalls first."""

from collections.abc import Mapping
from dataclasses import dataclass

from cpbase.units import PAGES_PER_MIB
from vmrm.classic.shares import fair_level
from vmrm.guarded.watch import HEADROOM, Watch
from vmrm.observation import GuestUse

# A guest that hurts gets room for what it would read back in this time.
HURT_HEADROOM_S = 2.0
# Less clean cache than this is not worth a limit.
LEAST_CACHE = 16 * PAGES_PER_MIB
# A guest that swaps within its limit may grow by this factor.
STARVED_GROWTH = 1.25
# A guest comes first unless another has this many times as much at stake.
OUTWEIGHED = 3


@dataclass(frozen=True)
class Claim:
    least_pages: int
    # Up to here a shortfall costs disk I/O, and up to `want_pages` only clean cache.
    need_pages: int
    want_pages: int
    comes_first: bool
    # A limit could only make it swap, and CP pages for it at less cost.
    is_exempt: bool = False


@dataclass(frozen=True)
class Division:
    shares: dict[str, int]
    # The size that each guest which comes first may have; None if their needs fit.
    level_pages: int | None


def claim(
    use: GuestUse,
    watch: Watch,
    floor_pages: int,
    fair_pages: int,
    top_stake_per_s: float,
    may_swap: bool,
) -> Claim:
    whole, strain = use.user["storage_pages"], watch.strain
    used, firm = watch.footprint.used_pages, watch.footprint.firm_pages
    least = min(floor_pages, whole)
    if used is None:
        # Nothing says that it could do with less, or that it needs more than its part.
        demand = max(least, min(whole, use.demand_pages))
        return Claim(least, max(least, min(demand, fair_pages)), demand, comes_first=True)
    comes_first = strain.stake_per_s > 0 and OUTWEIGHED * strain.stake_per_s >= top_stake_per_s
    comes_first |= watch.lags  # What it has at stake is not known yet.
    want = used + max(HEADROOM, int(HURT_HEADROOM_S * strain.pain_per_s))
    if strain.refaults and not strain.hurts:
        want, comes_first = whole, False
    need = want if comes_first or strain.hurts else firm + HEADROOM
    if not may_swap:
        keeps = int(STARVED_GROWTH * used) if strain.is_starved else firm + HEADROOM
        least = min(max(least, keeps), whole)
    need, want = (max(least, min(pages, whole)) for pages in (need, want))
    is_exempt = not (may_swap or strain.refaults) and watch.footprint.cache_pages < LEAST_CACHE
    return Claim(least, min(need, want), want, comes_first, is_exempt)


def divide(claims: Mapping[str, Claim], need_budget: int, want_budget: int) -> Division:
    shares = {userid: each.least_pages for userid, each in claims.items()}
    first = {userid: each.need_pages for userid, each in claims.items() if each.comes_first}
    level = _raise(shares, first, need_budget)
    _raise(shares, {userid: each.need_pages for userid, each in claims.items()}, need_budget)
    _raise(shares, {userid: each.want_pages for userid, each in claims.items()}, want_budget)
    return Division(shares, level)


def _raise(shares: dict[str, int], goals: Mapping[str, int], budget: int) -> int | None:
    """Adds equally to the shares that are below their goals. Returns the largest unmet one."""
    lacking = {userid: goal - shares[userid] for userid, goal in goals.items()}
    step = fair_level(lacking.values(), max(0, budget - sum(shares.values())))
    for userid, pages in lacking.items():
        shares[userid] += pages if step is None else min(pages, step)
    return max((shares[userid] for userid in goals if shares[userid] < goals[userid]), default=None)
