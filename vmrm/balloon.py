"""VMRM's record of the guests' balloons, of either kind."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from cpbase.sample import Sample, UserSample
from cpbase.units import KIB_PER_PAGE
from vmrm.decision import Action, BalloonKind, GuestDecision

USERID = "VMRMSVM"

# The guest reads the number as C does, so a leading zero means octal.
_SHRINK = re.compile(
    r"CMM[ \t]+SHRINK[ \t]+"
    r"(?:0[xX](?P<hex>[0-9a-fA-F]+)|(?P<octal>0[0-7]*)|(?P<decimal>[1-9][0-9]*))"
)
_BASES = {"hex": 16, "octal": 8, "decimal": 10}


def last_shrink_pages(user: UserSample) -> int | None:
    """The size in the guest's last message, if that was a SHRINK that the guest obeys."""
    message = user["last_smsg"]
    if message is None or message["sender"] != USERID:
        return None
    found = _SHRINK.fullmatch(message["text"].rstrip(" \t"))
    if found is None or found.lastgroup is None:
        return None
    return min(int(found[found.lastgroup], _BASES[found.lastgroup]), user["storage_pages"])


def balloon_command(kind: BalloonKind, userid: str, pages: int) -> str:
    if kind == "cmm1":
        return f"SMSG {userid} CMM SHRINK {pages}"
    return f"SET BALLOON {userid} {pages * KIB_PER_PAGE}K"


@dataclass
class Balloon:
    resets: int
    kind: BalloonKind
    # What the balloon should hold, and what the guest was last told. Neither is what it holds.
    target_pages: int = 0
    told_pages: int = 0
    set_by_operator: bool = False
    inflating: bool | None = None
    reversals: int = 0

    @classmethod
    def adopt(cls, user: UserSample, kind: BalloonKind) -> Self:
        """Takes over from an earlier VMRM, whose last target CP remembers."""
        balloon = cls(user["resets"], kind)
        balloon.target_pages = balloon.told_pages = balloon._last_told(user) or 0
        return balloon

    def listens(self, user: UserSample) -> bool:
        return user["smsg"] == "iucv" if self.kind == "cmm1" else user["balloon"] is not None

    def actual_pages(self, user: UserSample) -> int | None:
        """CMM1's driver does not say, so for that balloon it is CP's count of released pages."""
        if self.kind == "virtio":
            return user["balloon"]["actual_pages"] if user["balloon"] else None
        return user["census"]["released"] if user["census"] else None

    def held_pages(self, user: UserSample) -> int:
        """The best guess. Pages that CMM1 gave back count as released until they are used."""
        actual = self.actual_pages(user)
        if actual is None:
            return self.told_pages
        return min(actual, self.told_pages) if self.kind == "cmm1" else actual

    def follow(self, user: UserSample, floor_pages: int) -> None:
        """Takes in a reset, which empties the balloon, and a target that someone else set."""
        if user["resets"] != self.resets:
            self.resets, self.told_pages = user["resets"], 0
            most = 0 if self.set_by_operator else max(0, user["storage_pages"] - floor_pages)
            self.target_pages, self.set_by_operator = min(self.target_pages, most), False
        told = self._last_told(user)
        if told is not None and told != self.told_pages:
            self.target_pages = self.told_pages = told
            self.set_by_operator = True

    def aim(self, target_pages: int) -> None:
        inflating = target_pages > self.target_pages
        if self.inflating is not None and inflating != self.inflating:
            self.reversals += 1
        self.target_pages, self.inflating, self.set_by_operator = target_pages, inflating, False

    def decide(
        self, user: UserSample, new_target: int | None, reason: str, repeat: bool = False
    ) -> GuestDecision:
        """With `repeat`, a target that has not changed is sent again."""
        action: Action = "hold"
        if new_target is not None and new_target != self.target_pages:
            self.aim(new_target)
            action = "shrink" if self.inflating else "grow"
        elif self.target_pages != self.told_pages:
            action, reason = "resend", "it was reset, or the last target did not reach it"
        elif repeat:
            action = "resend"
        return GuestDecision(
            userid=user["userid"],
            action=action,
            target_pages=self.target_pages,
            actual_pages=self.actual_pages(user),
            size_pages=user["storage_pages"] - self.target_pages,
            set_by_operator=self.set_by_operator,
            reversals=self.reversals,
            balloon=self.kind,
            reason=reason,
        )

    def _last_told(self, user: UserSample) -> int | None:
        if self.kind == "cmm1":
            return last_shrink_pages(user)
        return user["balloon"]["target_pages"] if user["balloon"] else None


class Balloons:
    """Those of the guests that one policy manages."""

    def __init__(
        self,
        first: Sample,
        manages: Callable[[str], bool],
        kind_of: Callable[[str], BalloonKind],
        floor_pages: int,
    ) -> None:
        self._manages = manages
        self._kind_of = kind_of
        self._floor_pages = floor_pages
        self._balloons = {
            userid: Balloon.adopt(user, kind_of(userid))
            for userid, user in self._managed(first).items()
        }

    def __getitem__(self, userid: str) -> Balloon:
        return self._balloons[userid]

    def follow(self, sample: Sample) -> dict[str, UserSample]:
        """Returns the managed guests that are logged on, whether or not they listen."""
        users = self._managed(sample)
        self._balloons = {
            userid: self._balloons.get(userid)
            or Balloon(user["resets"], kind=self._kind_of(userid))
            for userid, user in users.items()
        }
        for userid, user in users.items():
            self._balloons[userid].follow(user, self._floor_pages)
        return users

    def listening(self, users: dict[str, UserSample]) -> dict[str, UserSample]:
        return {userid: user for userid, user in users.items() if self[userid].listens(user)}

    def delivered(self, message: GuestDecision) -> None:
        self._balloons[message.userid].told_pages = message.target_pages

    def _managed(self, sample: Sample) -> dict[str, UserSample]:
        return {
            user["userid"]: user
            for user in sample["users"]
            if user["guest"] and user["logged_on"] and self._manages(user["userid"])
        }
