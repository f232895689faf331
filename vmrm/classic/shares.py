"""The formula: how real storage is divided between the minidisk cache and the guests."""

from collections.abc import Iterable

from vmrm.observation import Observation

# What is planned for; the rest absorbs bursts.
USABLE_SHARE = 0.9
# The cache's part of storage plus xstor: a first guess, and the most that it may claim.
CACHE_GUESS_SHARE = 1 / 3
CACHE_MAX_SHARE = 1 / 2
CACHE_HEADROOM = 1.25


def cache_room(seen: Observation, ballooned: bool) -> int:
    """Pages to leave to the minidisk cache.

    Until balloons push file data out of the guests, the cache is hardly read and its size says
    nothing about its need.
    """
    total = seen.frames + seen.xstor_pages
    room = CACHE_HEADROOM * seen.cache_pages
    if not (ballooned and seen.cache_content):
        room = max(room, CACHE_GUESS_SHARE * total)
    return int(min(room, CACHE_MAX_SHARE * total, seen.cache_max_pages))


def guest_budget(seen: Observation, cache_room_pages: int, unmanaged_pages: int) -> int:
    """Pages for the managed guests. They should fit in real storage; the cache can use xstor."""
    beside_cache = USABLE_SHARE * (seen.frames + seen.xstor_pages) - cache_room_pages
    return max(0, int(min(USABLE_SHARE * seen.frames, beside_cache)) - unmanaged_pages)


def excess(seen: Observation, userids: Iterable[str], overask: float) -> int:
    """Pages to ask for beyond the need: a multiple of what has overflowed real storage."""
    users = (seen.guests[userid].user for userid in userids)
    paged = sum(user["xstor_pages"] + user["dasd_pages"] for user in users)
    return int(overask * (paged + seen.cache_xstor_pages))


def fair_level(demands: Iterable[int], budget: int) -> int | None:
    """The largest size limit under which the demands fit the budget; None if they fit as they are.

    What a small guest leaves of its equal share goes to the others.
    """
    ascending = sorted(demands)
    for index, demand in enumerate(ascending):
        share = budget // (len(ascending) - index)
        if demand > share:
            return share
        budget -= demand
    return None
