"""A guest's Linux may use less than its defined storage. The floor must hold against that."""

from collections.abc import Mapping

from cpbase.sample import Sample, UserSample
from cpbase.units import PAGES_PER_MIB

# More than any kernel leaves out of MemTotal for itself: a fixed part, and a share of the storage.
KERNEL_PAGES = 64 * PAGES_PER_MIB
KERNEL_SHARE = 0.04


def with_real_sizes(sample: Sample, usable_pages: Mapping[str, int]) -> Sample:
    """`usable_pages` is what the guests' kernel parameters leave them, by user id."""
    seen = sample.copy()
    seen["users"] = [user.copy() for user in sample["users"]]
    for user in seen["users"]:
        user["storage_pages"] = _real_pages(user, usable_pages.get(user["userid"]))
    return seen


def _real_pages(user: UserSample, usable: int | None) -> int:
    pages = min(user["storage_pages"], usable or user["storage_pages"])
    total = user["stats"]["total_pages"] if user["stats"] else None
    return total if total and total < (1 - KERNEL_SHARE) * pages - KERNEL_PAGES else pages
