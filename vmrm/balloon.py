"""VMRM's record of one guest's balloon."""

import re
from dataclasses import dataclass
from typing import Self

from vmrm.sample import UserSample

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


@dataclass
class Balloon:
    resets: int
    # What the balloon should hold, and what the guest was last told. Neither is what it holds.
    target_pages: int = 0
    told_pages: int = 0
    set_by_operator: bool = False
    inflating: bool | None = None
    reversals: int = 0

    @classmethod
    def adopt(cls, user: UserSample) -> Self:
        """Takes over from an earlier VMRM, whose last message CP remembers."""
        pages = last_shrink_pages(user) or 0
        return cls(user["resets"], target_pages=pages, told_pages=pages)

    def follow(self, user: UserSample, floor_pages: int) -> None:
        """Takes in a reset, which empties the balloon, and a SHRINK that someone else sent."""
        if user["resets"] != self.resets:
            self.resets, self.told_pages = user["resets"], 0
            most = 0 if self.set_by_operator else max(0, user["storage_pages"] - floor_pages)
            self.target_pages, self.set_by_operator = min(self.target_pages, most), False
        told = last_shrink_pages(user)
        if told is not None and told != self.told_pages:
            self.target_pages = self.told_pages = told
            self.set_by_operator = True

    def aim(self, target_pages: int) -> None:
        inflating = target_pages > self.target_pages
        if self.inflating is not None and inflating != self.inflating:
            self.reversals += 1
        self.target_pages, self.inflating, self.set_by_operator = target_pages, inflating, False
