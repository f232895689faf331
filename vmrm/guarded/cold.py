"""Memory that a guest counts as used, but that CP has paged out and is not asked for again."""

from cpbase.sample import UserSample
from vmrm.guarded.footprint import Footprint

# What would be read back in this time, at the recent rate, is not cold.
RETURN_S = 10.0
RETURN_RATE_DECAY = 0.7


class ColdMemory:
    def __init__(self) -> None:
        self.pages = 0
        self._returns_per_s = 0.0

    def follow(
        self, before: UserSample, now: UserSample, seconds: float, footprint: Footprint
    ) -> None:
        returns = now["counters"]["dasd_in"] - before["counters"]["dasd_in"]
        self._returns_per_s = max(returns / seconds, RETURN_RATE_DECAY * self._returns_per_s)
        staying = now["dasd_pages"] - int(RETURN_S * self._returns_per_s)
        # Paging space may also hold pages that it has freed, which are no part of its claim.
        in_memory = now["resident_pages"] + now["shared_pages"] + now["xstor_pages"]
        absent = (footprint.used_pages or 0) - in_memory
        # Clean cache is better dropped: its file gives it back in fewer reads than CP would.
        self.pages = max(0, min(staying, absent, footprint.firm_pages))
