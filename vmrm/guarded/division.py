"""Divides storage among guests, the dearest shortfalls first."""

from collections.abc import Mapping
from dataclasses import dataclass

from vmrm.guarded.strain import Strain
from vmrm.observation import GuestUse
from vmrm.sample import PAGES_PER_MIB
from vmrm.shares import fair_level

# Room above what a guest uses: a share of that, and at least so many pages.
HEADROOM_SHARE = 0.05
LEAST_HEADROOM = 8 * PAGES_PER_MIB
HURT_HEADROOM_SHARE = 0.25
# A guest comes first unless another has this many times as much at stake.
OUTWEIGHED = 3


@dataclass(frozen=True)
class Claim:
    least_pages: int
    # Up to here a shortfall costs disk I/O, and up to `want_pages` only clean cache.
    need_pages: int
    want_pages: int
    comes_first: bool


@dataclass(frozen=True)
class Division:
    shares: dict[str, int]
    # The size that each guest which comes first may have; None if their needs fit.
    level_pages: int | None


def claim(use: GuestUse, strain: Strain, floor_pages: int, top_stake_per_s: float) -> Claim:
    whole = use.user["storage_pages"]
    comes_first = strain.stake_per_s > 0 and OUTWEIGHED * strain.stake_per_s >= top_stake_per_s
    if strain.used_pages is None:
        # Nothing says that it could do with less, so it is not made to give way.
        need = want = use.demand_pages + use.user["shared_pages"]
        comes_first = True
    else:
        share = HURT_HEADROOM_SHARE if strain.hurts else HEADROOM_SHARE
        want = strain.used_pages + max(LEAST_HEADROOM, int(share * strain.used_pages))
        if strain.refaults and not strain.hurts:
            want, comes_first = whole, False
        need = want if comes_first or strain.hurts else strain.firm_pages + LEAST_HEADROOM
    least = min(floor_pages, whole)
    need, want = (max(least, min(pages, whole)) for pages in (need, want))
    return Claim(least, min(need, want), want, comes_first)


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
