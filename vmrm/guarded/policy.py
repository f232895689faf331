"""When the guarded policy moves a balloon or sets a cap. It has no clock and does no I/O."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from cpbase.sample import Sample, UserSample, users_by_id
from cpbase.units import PAGES_PER_MIB
from vmrm.balloon import Balloons
from vmrm.decision import BalloonKind, Decision, GuestDecision
from vmrm.guarded.budget import Budget, HostWatch, is_tight
from vmrm.guarded.division import Claim, Division, claim, divide
from vmrm.guarded.watch import HEADROOM, STATS_LAG_S, Watch
from vmrm.observation import GuestUse, Observation, observe

# A size changes only by more than these shares of it.
LEAST_STEP = 0.05
LEAST_IDLE_GROWTH = 0.25
# CP accepts no smaller cap.
LEAST_CAP_PAGES = 16 * PAGES_PER_MIB


@dataclass(frozen=True)
class Plan:
    claims: dict[str, Claim]
    division: Division
    # Memory that guests have freed may be taken; so may memory that they use.
    takes_free: bool
    takes_used: bool


class GuardedPolicy:
    def __init__(
        self,
        first: Sample,
        manages: Callable[[str], bool],
        floor_pages: int,
        kind_of: Callable[[str], BalloonKind],
    ) -> None:
        self._previous = first
        self._floor_pages = floor_pages
        self._balloons = Balloons(first, manages, kind_of, floor_pages)
        self._host = HostWatch()
        self._watches: dict[str, Watch] = {}
        # The caps that this policy set, as opposed to an operator.
        self._caps: dict[str, int] = {}
        self._may_swap = False
        self._short_until_s = -math.inf

    def decide(self, sample: Sample) -> Decision:
        seen = observe(self._previous, sample)
        managed = self._follow(sample, seen)
        others = sum(use.held_pages for name, use in seen.guests.items() if name not in managed)
        ballooned = any(self._balloons[userid].target_pages for userid in managed)
        cold = sum(watch.cold.pages for watch in self._watches.values())
        budget = self._host.budget(sample, seen, others, cold, ballooned)
        plan = self._plan(sample, seen, budget)
        guests = tuple(
            self._act(user, *self._size(seen.guests[userid], plan), seen.shortage)
            for userid, user in managed.items()
        )
        return Decision(
            time_s=sample["time_s"],
            policy="guarded",
            shortage=seen.shortage,
            reason=self._summary(seen, guests),
            pressure_per_s=round(seen.pressure_per_s, 1),
            guests=guests,
            cache_room_pages=budget.cache_room_pages,
            budget_pages=budget.need_pages,
            level_pages=plan.division.level_pages,
        )

    def delivered(self, message: GuestDecision) -> None:
        self._balloons.delivered(message)

    def _follow(self, sample: Sample, seen: Observation) -> dict[str, UserSample]:
        managed, earlier = self._balloons.follow(sample), users_by_id(self._previous)
        self._host.follow(self._previous, sample)
        times_s, watches = (self._previous["time_s"], sample["time_s"]), {}
        for userid, user in managed.items():
            watch = self._watches.get(userid)
            if watch is None or watch.resets != user["resets"]:
                watch = Watch(user["resets"])
            use, balloon = seen.guests[userid], self._balloons[userid]
            watch.follow(earlier.get(userid), use, balloon, times_s, self._host.miss_share)
            watches[userid] = watch
        self._previous, self._watches = sample, watches
        return managed

    def _plan(self, sample: Sample, seen: Observation, budget: Budget) -> Plan:
        watches = self._watches.values()
        firm = sum(
            watch.footprint.firm_pages + HEADROOM * watch.strain.is_starved for watch in watches
        )
        # Guests swap only where CP would thrash, and for as long as they do not fit.
        is_overfull = firm > (1 - LEAST_STEP * self._may_swap) * budget.need_pages
        self._may_swap = is_overfull and (self._may_swap or self._host.thrashes)
        top_stake = max((watch.strain.stake_per_s for watch in watches), default=0.0)
        floor, fair = self._floor_pages, budget.need_pages // max(1, len(watches))
        claims = {
            userid: claim(seen.guests[userid], watch, floor, fair, top_stake, self._may_swap)
            for userid, watch in self._watches.items()
        }
        if seen.shortage:
            # Only the guests' next statistics say what can be done about it.
            self._short_until_s = sample["time_s"] + STATS_LAG_S
        short, tight = sample["time_s"] <= self._short_until_s, is_tight(sample, seen)
        return Plan(
            claims,
            divide(claims, budget.need_pages, budget.want_pages),
            takes_free=short or tight,
            takes_used=short or (tight and any(watch.strain.hurts for watch in watches)),
        )

    def _size(self, use: GuestUse, plan: Plan) -> tuple[int, str]:
        """The size that the guest is to have, and why. Small changes are not worth making."""
        userid, whole = use.user["userid"], use.user["storage_pages"]
        watch, balloon = self._watches[userid], self._balloons[userid]
        size = whole - balloon.target_pages
        goal, may_shrink, why = _goal(use, watch, plan)
        reason = f"{watch}; {why}"
        if goal < (1 - LEAST_STEP) * size and may_shrink and not watch.lags:
            return goal, reason
        step = LEAST_STEP if watch.strain.hurts else LEAST_IDLE_GROWTH
        if (goal == whole > size or goal > (1 + step) * size) and not balloon.set_by_operator:
            return goal, f"a shrink hurt and is undone: {reason}" if watch.strain.hurts else reason
        return size, reason

    def _act(self, user: UserSample, size: int, reason: str, shortage: bool) -> GuestDecision:
        userid, whole, cap = user["userid"], user["storage_pages"], user["cap_pages"]
        balloon, defiance = self._balloons[userid], self._watches[userid].defiance
        decision = balloon.decide(user, whole - size, reason)
        if not balloon.listens(user):
            decision = replace(decision, action="hold", reason=reason)
        if cap not in (None, self._caps.pop(userid, None)):
            return replace(decision, cap_pages=cap)
        if defiance and size < whole and (shortage or cap is not None):
            self._caps[userid] = max(size, LEAST_CAP_PAGES)
            decision = replace(decision, reason=f"{defiance}, so it is capped; {reason}")
        elif cap is not None:
            decision = replace(decision, reason=f"it needs no cap any more; {reason}")
        new_cap = self._caps.get(userid)
        return replace(decision, cap_pages=new_cap, cap_changed=new_cap != cap)

    def _summary(self, seen: Observation, guests: tuple[GuestDecision, ...]) -> str:
        counts = {
            "hurt": sum(watch.strain.hurts for watch in self._watches.values()),
            "shrink": sum(guest.action == "shrink" for guest in guests),
            "grow": sum(guest.action == "grow" for guest in guests),
            "capped": sum(guest.cap_pages is not None for guest in guests),
        }
        deeds = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
        swapping = "; guests swap so that CP does not thrash" if self._may_swap else ""
        return f"{seen.situation}{swapping}; guests: {deeds or 'none hurts, none changes'}"


def _goal(use: GuestUse, watch: Watch, plan: Plan) -> tuple[int, bool, str]:
    """The best size for a guest, whether it may be shrunk to that now, and why."""
    userid, whole = use.user["userid"], use.user["storage_pages"]
    own, share = plan.claims[userid], plan.division.shares[userid]
    held = use.held_pages
    slack = max(HEADROOM // 2, LEAST_STEP * share)
    is_short = share < own.want_pages and not own.is_exempt
    if is_short and (not watch.is_calm or held > share + slack):
        return share, plan.takes_used and not watch.is_waking, f"its share is {_mib(share)}"
    # The balloon takes what it has freed and then lets go, which leaves holes.
    lean = watch.size_without_freed()
    if lean is not None and plan.takes_free and held > max(lean, own.least_pages) + slack:
        watch.note_skim()
        return max(lean, own.least_pages), True, f"CP holds {_mib(held)}, so what it freed is taken"
    if own.is_exempt:
        return whole, False, "a limit would only make it swap"
    level = max(share, plan.division.level_pages or whole)
    return min(whole, level), plan.takes_used, f"it keeps within its share of {_mib(share)}"


def _mib(pages: int) -> str:
    return f"{pages // PAGES_PER_MIB} MiB"
