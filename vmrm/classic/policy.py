"""The classic policy. Samples go in and decisions come out: no clock and no I/O."""

from collections.abc import Callable

from cpbase.sample import Sample, UserSample
from cpbase.units import PAGES_PER_MIB
from vmrm.balloon import Balloons
from vmrm.classic import shares
from vmrm.decision import Action, BalloonKind, Decision, GuestDecision
from vmrm.observation import Observation, observe

__all__ = ["Action", "Decision", "FairSharePolicy", "GuestDecision"]

# A guest's size changes only by more than these factors, or to become whole again.
SHRINK_BELOW = 0.9
GROW_ABOVE = 1.25
# Calm intervals before guests may grow. Growth that brings the shortage back doubles the wait.
FIRST_PATIENCE = 2
MAX_PATIENCE = 32


class FairSharePolicy:
    """In a shortage, limits the managed guests to a fair share of storage. See docs/methods.md."""

    def __init__(
        self,
        first: Sample,
        manages: Callable[[str], bool],
        floor_pages: int,
        kind_of: Callable[[str], BalloonKind],
        overask: float,
    ) -> None:
        self._previous = first
        self._floor_pages = floor_pages
        self._overask = overask
        self._balloons = Balloons(first, manages, kind_of, floor_pages)
        self._patience = FIRST_PATIENCE
        self._calm_intervals = 0
        self._intervals_since_growth: int | None = None

    def decide(self, sample: Sample) -> Decision:
        seen = observe(self._previous, sample)
        self._previous = sample
        managed = self._balloons.listening(self._balloons.follow(sample))
        ballooned = any(self._balloons[userid].target_pages for userid in managed)
        cache_room = shares.cache_room(seen, ballooned)
        others = sum(use.held_pages for userid, use in seen.guests.items() if userid not in managed)
        budget = shares.guest_budget(seen, cache_room, others)
        budget = max(0, budget - shares.excess(seen, managed, self._overask))
        level = self._level(seen, managed, budget)
        moves = self._moves(seen.shortage, managed, level)
        due = self._pace(seen.shortage, bool(moves))
        limit = self._limit(level)
        guests = tuple(
            self._balloons[userid].decide(user, moves.get(userid) if due else None, limit)
            for userid, user in managed.items()
        )
        return Decision(
            time_s=sample["time_s"],
            policy="classic",
            shortage=seen.shortage,
            reason=f"{seen.situation}; {limit}, {self._conclusion(seen, bool(moves), due)}",
            pressure_per_s=round(seen.pressure_per_s, 1),
            cache_room_pages=cache_room,
            budget_pages=budget,
            level_pages=level,
            growth_pending=bool(moves) and not due,
            guests=guests,
        )

    def delivered(self, message: GuestDecision) -> None:
        self._balloons.delivered(message)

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

    def _limit(self, level: int | None) -> str:
        if level is None:
            return "no limit is needed"
        bound = "the floor" if level == self._floor_pages else "a fair share"
        return f"{bound} is {level // PAGES_PER_MIB} MiB"

    def _conclusion(self, seen: Observation, moves: bool, due: bool) -> str:
        if not moves:
            return "no target needs to change"
        if not due:
            return f"growth waits (calm interval {self._calm_intervals}/{self._patience})"
        return f"so guests {'shrink' if seen.shortage else 'grow'}"
