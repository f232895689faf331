"""When to move which balloon. Samples go in and decisions come out: no clock and no I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from vmrm import shares
from vmrm.balloon import Balloon
from vmrm.observation import Observation, observe
from vmrm.sample import PAGES_PER_MIB, Sample, UserSample

Action = Literal["shrink", "grow", "resend", "hold"]

# A guest's size changes only by more than these factors, or to become whole again.
SHRINK_BELOW = 0.9
GROW_ABOVE = 1.25
# Calm intervals before guests may grow. Growth that brings the shortage back doubles the wait.
FIRST_PATIENCE = 2
MAX_PATIENCE = 32


@dataclass(frozen=True)
class GuestDecision:
    userid: str
    action: Action
    target_pages: int
    # CP's view of the balloon, which lags. It is shown, and never computed from.
    actual_pages: int | None
    size_pages: int
    set_by_operator: bool
    reversals: int
    # CP's answer, if it did not deliver the message.
    refused: str | None = None


@dataclass(frozen=True)
class Decision:
    time_s: float
    shortage: bool
    reason: str
    pressure_per_s: float
    cache_room_pages: int
    budget_pages: int
    # The size limit that the formula gives; None if no guest needs one.
    level_pages: int | None
    # Guests wait for enough calm intervals to grow.
    growth_pending: bool
    guests: tuple[GuestDecision, ...]

    @property
    def messages(self) -> list[GuestDecision]:
        return [guest for guest in self.guests if guest.action != "hold"]


class FairSharePolicy:
    """In a shortage, limits the managed guests to a fair share of storage. See docs/vmrm.md."""

    def __init__(
        self, first: Sample, manages: Callable[[str], bool], floor_pages: int, overask: float = 0.0
    ) -> None:
        self._previous = first
        self._manages = manages
        self._floor_pages = floor_pages
        self._overask = overask
        self._balloons = {
            user["userid"]: Balloon.adopt(user) for user in first["users"] if user["logged_on"]
        }
        self._patience = FIRST_PATIENCE
        self._calm_intervals = 0
        self._intervals_since_growth: int | None = None

    def decide(self, sample: Sample) -> Decision:
        seen = observe(self._previous, sample)
        self._previous = sample
        managed = self._follow_guests(seen)
        ballooned = any(self._balloons[userid].target_pages for userid in managed)
        cache_room = shares.cache_room(seen, ballooned)
        others = sum(use.held_pages for userid, use in seen.guests.items() if userid not in managed)
        budget = shares.guest_budget(seen, cache_room, others)
        budget = max(0, budget - shares.excess(seen, managed, self._overask))
        level = self._level(seen, managed, budget)
        moves = self._moves(seen.shortage, managed, level)
        due = self._pace(seen.shortage, bool(moves))
        guests = tuple(
            self._apply(user, moves.get(userid) if due else None)
            for userid, user in managed.items()
        )
        return Decision(
            time_s=sample["time_s"],
            shortage=seen.shortage,
            reason=f"{_situation(seen)}; {self._conclusion(seen, level, bool(moves), due)}",
            pressure_per_s=round(seen.pressure_per_s, 1),
            cache_room_pages=cache_room,
            budget_pages=budget,
            level_pages=level,
            growth_pending=bool(moves) and not due,
            guests=guests,
        )

    def delivered(self, message: GuestDecision) -> None:
        """Notes that CP accepted a message. Any other is sent again in the next interval."""
        self._balloons[message.userid].told_pages = message.target_pages

    def _follow_guests(self, seen: Observation) -> dict[str, UserSample]:
        """Returns the guests that are to be managed and can receive messages now."""
        self._balloons = {
            userid: self._balloons.get(userid) or Balloon(use.user["resets"])
            for userid, use in seen.guests.items()
        }
        for userid, use in seen.guests.items():
            self._balloons[userid].follow(use.user, self._floor_pages)
        return {
            userid: use.user
            for userid, use in seen.guests.items()
            if self._manages(userid) and use.user["smsg"] == "iucv"
        }

    def _level(self, seen: Observation, managed: dict[str, UserSample], budget: int) -> int | None:
        if seen.idle:
            return None
        level = shares.fair_level((seen.guests[userid].demand_pages for userid in managed), budget)
        return None if level is None else max(level, self._floor_pages)

    def _moves(
        self, shortage: bool, managed: dict[str, UserSample], level: int | None
    ) -> dict[str, int]:
        """New targets: only larger balloons in a shortage, and only smaller ones outside it."""
        moves = {}
        for userid, user in managed.items():
            balloon, whole = self._balloons[userid], user["storage_pages"]
            size = whole - balloon.target_pages
            goal = whole if level is None else min(whole, level)
            if shortage:
                worthwhile = goal < SHRINK_BELOW * size
            else:
                roomier = goal > GROW_ABOVE * size or goal == whole > size
                worthwhile = roomier and not balloon.set_by_operator
            if worthwhile:
                moves[userid] = whole - goal
        return moves

    def _pace(self, shortage: bool, wants_to_move: bool) -> bool:
        """Whether to move now: shrinking is urgent, and growing waits."""
        if self._intervals_since_growth is not None:
            self._intervals_since_growth += 1
            if shortage and wants_to_move:
                self._patience = min(2 * self._patience, MAX_PATIENCE)
                self._intervals_since_growth = None
            elif self._intervals_since_growth > 2 * self._patience:
                self._patience, self._intervals_since_growth = FIRST_PATIENCE, None
        self._calm_intervals = self._calm_intervals + 1 if wants_to_move and not shortage else 0
        if self._calm_intervals >= self._patience:
            self._calm_intervals = self._intervals_since_growth = 0
            return True
        return shortage

    def _apply(self, user: UserSample, new_target: int | None) -> GuestDecision:
        balloon = self._balloons[user["userid"]]
        action: Action = "hold" if balloon.target_pages == balloon.told_pages else "resend"
        if new_target is not None:
            balloon.aim(new_target)
            action = "shrink" if balloon.inflating else "grow"
        return GuestDecision(
            userid=user["userid"],
            action=action,
            target_pages=balloon.target_pages,
            actual_pages=None if user["census"] is None else user["census"]["released"],
            size_pages=user["storage_pages"] - balloon.target_pages,
            set_by_operator=balloon.set_by_operator,
            reversals=balloon.reversals,
        )

    def _conclusion(self, seen: Observation, level: int | None, moves: bool, due: bool) -> str:
        limit = "no limit is needed"
        if level is not None:
            bound = "the floor" if level == self._floor_pages else "a fair share"
            limit = f"{bound} is {level // PAGES_PER_MIB} MiB"
        if not moves:
            return f"{limit}, no target needs to change"
        if not due:
            return f"{limit}, growth waits (calm interval {self._calm_intervals}/{self._patience})"
        return f"{limit}, so guests {'shrink' if seen.shortage else 'grow'}"


def _situation(seen: Observation) -> str:
    if seen.shortage:
        return f"shortage: CP steals or reads back {seen.pressure_per_s:.0f} pages/s"
    return "no shortage, and the guests are idle" if seen.idle else "no shortage"
