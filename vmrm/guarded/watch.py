"""All that the guarded policy remembers of one guest, until that guest is reset."""

import math

from cpbase.sample import UserSample
from cpbase.units import PAGES_PER_MIB
from vmrm.balloon import Balloon
from vmrm.guarded.cold import ColdMemory
from vmrm.guarded.footprint import Footprint
from vmrm.guarded.strain import Strain
from vmrm.observation import GuestUse

# Intervals without disk reads or new pages, after which a guest needs no balloon to hold it.
CALM_INTERVALS = 3
# A balloon that is this far from its target, and has not grown for this long, has stalled.
LAG_PAGES = 8 * PAGES_PER_MIB
PATIENCE_INTERVALS = 3
PATIENCE_S = 5.0
# A guest's statistics show what happened to it after at most this long.
STATS_LAG_S = 3.0
# Room above what a guest uses.
HEADROOM = 8 * PAGES_PER_MIB


class Watch:
    def __init__(self, resets: int) -> None:
        self.resets = resets
        self.footprint = Footprint()
        self.strain = Strain()
        self.cold = ColdMemory()
        # Why it does not cooperate, if it does not.
        self.defiance: str | None = None
        # It is at work again, and its statistics do not show that yet.
        self.is_waking = False
        # Its balloon is short of the target, so it has not yet felt its last shrink.
        self.lags = False
        self._calm_until_s = -math.inf
        self._margin_pages = HEADROOM
        self._skimmed_until_s = -math.inf
        self._is_skimmed = False
        self._calm_intervals = 0
        self._stalled_intervals = 0

    @property
    def is_calm(self) -> bool:
        return self._calm_intervals >= CALM_INTERVALS

    def size_without_freed(self) -> int | None:
        """The size that takes only memory that it has freed; None if that is not safe now."""
        footprint = self.footprint
        if footprint.used_pages is None or footprint.is_growing or self.strain.hurts:
            return None
        return footprint.used_pages + footprint.swing_pages + self._margin_pages

    def note_skim(self) -> None:
        self._is_skimmed = True

    def follow(
        self,
        before: UserSample | None,
        use: GuestUse,
        balloon: Balloon,
        times_s: tuple[float, float],
        miss_share: float,
    ) -> None:
        user, (before_s, now_s) = use.user, times_s
        pages, seconds = balloon.held_pages(user), now_s - before_s
        self._judge(user, balloon, pages, seconds)
        self.footprint.follow_balloon(pages, pages == balloon.told_pages, before_s, now_s)
        if before and use.hungry is not None:
            self.footprint.follow(before, user, now_s, seconds)
            self.strain.follow(before, user, now_s, seconds, self.footprint, miss_share)
            self.cold.follow(before, user, seconds, self.footprint)
        is_calm = use.hungry is False and not self.strain.hurts
        self._calm_intervals = self._calm_intervals + 1 if is_calm else 0
        if self.is_calm:
            self._calm_until_s = now_s
        self.is_waking = not self.is_calm and now_s < self._calm_until_s + STATS_LAG_S
        self._learn_from_skim(now_s, seconds)

    def _learn_from_skim(self, now_s: float, seconds: float) -> None:
        if self._is_skimmed:
            self._is_skimmed, self._skimmed_until_s = False, now_s
        if self.strain.is_starved and now_s <= self._skimmed_until_s + max(seconds, STATS_LAG_S):
            self._margin_pages, self._skimmed_until_s = 2 * self._margin_pages, -math.inf

    def _judge(self, user: UserSample, balloon: Balloon, pages: int, seconds: float) -> None:
        self.lags = lags = balloon.told_pages - pages > LAG_PAGES
        is_stuck = lags and pages <= self.footprint.balloon_pages
        self._stalled_intervals = self._stalled_intervals + 1 if is_stuck else 0
        if not balloon.listens(user):
            self.defiance = "it has no balloon driver"
        elif self._stalled_intervals >= max(PATIENCE_INTERVALS, PATIENCE_S / seconds):
            self.defiance = "its balloon stays short of the target"
        elif not lags:
            self.defiance = None

    def __str__(self) -> str:
        strain, used = self.strain, self.footprint.used_pages
        if used is None:
            return "it sends no statistics"
        if strain.hurts:
            return f"it waits for {strain.pain_per_s:.0f} pages/s from disk"
        if strain.refaults:
            return f"the minidisk cache serves its {strain.refaults_per_s:.0f} refaults/s"
        return f"it uses {used // PAGES_PER_MIB} MiB and does not hurt"
