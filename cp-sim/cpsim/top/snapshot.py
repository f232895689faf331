"""What the dashboard knows of a system at one moment."""

from dataclasses import dataclass
from functools import cached_property

from cpbase.sample import Sample, UserSample
from cpsim.experiment.span import Span
from cpsim.results.page_states import BALLOONED
from vmrm.balloon import last_shrink_pages
from vmrm.control import Clock, PageMap


@dataclass(frozen=True)
class Snapshot:
    sample: Sample
    # The last few seconds of CP's clock; None until some have passed.
    recent: Span | None
    maps: dict[str, PageMap]
    # Whether the maps' totals are counted or estimated.
    exact: bool
    mode: str | None
    dilation: float
    # Only a model that `cpsim up` started has one.
    clock: Clock | None
    modelled: bool
    loaded: bool
    # VMRM's decisions in words, oldest first.
    decisions: tuple[str, ...]

    @cached_property
    def guests(self) -> list[UserSample]:
        return [user for user in self.sample["users"] if user["guest"]]

    def balloon_pages(self, user: UserSample) -> int:
        """A virtio balloon reports its size. Of CMM1's, CP knows only the pages it was given."""
        if user["balloon"] and last_shrink_pages(user) is None:
            return user["balloon"]["actual_pages"]
        page_map = self.maps.get(user["userid"])
        return page_map.pages[BALLOONED] if page_map else 0


def target_pages(user: UserSample) -> int:
    virtio = user["balloon"]["target_pages"] if user["balloon"] else 0
    return virtio + (last_shrink_pages(user) or 0)
