"""When the guarded policy moves a balloon or sets a cap. It has no clock and does no I/O."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from vmrm import shares
from vmrm.balloon import Balloon, Balloons
from vmrm.decision import BalloonKind, Decision, GuestDecision
from vmrm.guarded.division import LEAST_HEADROOM, Claim, Division, claim, divide
from vmrm.guarded.strain import HURT_PAGES_PER_S, Strain
from vmrm.observation import GuestUse, Observation, observe
from vmrm.sample import PAGES_PER_MIB, Sample, UserSample, users_by_id

# Needs may fill this share of storage and xstor, since a page in xstor is no disk I/O away.
NEED_SHARE = 0.95
# Below this share of free frames, memory that guests have freed is worth taking back.
TIGHT_SHARE = 0.25
# A size changes only by more than these shares of it.
LEAST_STEP = 0.05
LEAST_IDLE_GROWTH = 0.25
# Intervals without disk reads or new pages, after which a guest needs no balloon to hold it.
CALM_INTERVALS = 3
# Intervals for which the minidisk cache keeps its room after it was last read.
CACHE_INTERVALS = 5
# A balloon that is short of its target and has not grown for this long is not cooperating.
PATIENCE_INTERVALS = 3
PATIENCE_S = 5.0
# CP accepts no smaller cap.
LEAST_CAP_PAGES = 16 * PAGES_PER_MIB


@dataclass
class Record:
    resets: int
    strain: Strain = field(default_factory=Strain)
    calm_intervals: int = 0
    balloon_pages: int = 0
    stalled_intervals: int = 0
    # The cap that this policy set, as opposed to an operator.
    cap_pages: int | None = None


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
        self._records: dict[str, Record] = {}
        self._intervals_since_cache_read = CACHE_INTERVALS

    def decide(self, sample: Sample) -> Decision:
        seen = observe(self._previous, sample)
        managed = self._balloons.follow(sample)
        self._follow(sample, seen, managed)
        seconds, self._previous = sample["time_s"] - self._previous["time_s"], sample
        strains = {userid: record.strain for userid, record in self._records.items()}
        top_stake = max((strain.stake_per_s for strain in strains.values()), default=0.0)
        claims = {
            userid: claim(seen.guests[userid], strain, self._floor_pages, top_stake)
            for userid, strain in strains.items()
        }
        cache_room, need_budget, want_budget = self._budgets(sample, seen)
        division = divide(claims, need_budget, want_budget)
        hurting = sum(strain.hurts for strain in strains.values())
        may_shrink = seen.shortage or _is_tight(sample, seen)
        guests = []
        for userid, user in managed.items():
            size, reason = self._goal(seen.guests[userid], claims[userid], division, may_shrink)
            guests.append(self._act(user, size, reason, seen.shortage, seconds))
        return Decision(
            time_s=sample["time_s"],
            policy="guarded",
            shortage=seen.shortage,
            reason=f"{seen.situation}; {hurting} of {len(guests)} guests hurt; {_deeds(guests)}",
            pressure_per_s=round(seen.pressure_per_s, 1),
            guests=tuple(guests),
            cache_room_pages=cache_room,
            budget_pages=need_budget,
            level_pages=division.level_pages,
        )

    def delivered(self, message: GuestDecision) -> None:
        self._balloons.delivered(message)

    def _follow(self, sample: Sample, seen: Observation, managed: dict[str, UserSample]) -> None:
        earlier, old, new = (
            users_by_id(self._previous),
            self._previous["counters"],
            sample["counters"],
        )
        before_s, now_s = self._previous["time_s"], sample["time_s"]
        misses = new["mdc_misses"] - old["mdc_misses"]
        reads = misses + new["mdc_hits"] - old["mdc_hits"]
        is_read = reads >= HURT_PAGES_PER_S * (now_s - before_s)
        self._intervals_since_cache_read = 0 if is_read else self._intervals_since_cache_read + 1
        self._records = {
            userid: self._records.get(userid) or Record(user["resets"])
            for userid, user in managed.items()
        }
        for userid, user in managed.items():
            record, balloon = self._records[userid], self._balloons[userid]
            if record.resets != user["resets"]:
                record = self._records[userid] = Record(user["resets"], cap_pages=record.cap_pages)
            pages, strain = balloon.held_pages(user), record.strain
            lags = balloon.told_pages - pages > LEAST_HEADROOM
            is_stalled = lags and pages <= record.balloon_pages
            record.stalled_intervals = record.stalled_intervals + 1 if is_stalled else 0
            record.balloon_pages = pages
            strain.follow_balloon(pages, pages == balloon.told_pages, before_s, now_s)
            hungry = seen.guests[userid].hungry
            if hungry is not None:
                strain.follow(
                    earlier[userid], user, now_s, now_s - before_s, misses / max(reads, 1)
                )
            is_calm = hungry is False and not strain.hurts
            record.calm_intervals = record.calm_intervals + 1 if is_calm else 0

    def _budgets(self, sample: Sample, seen: Observation) -> tuple[int, int, int]:
        """The minidisk cache's room, and the pages for the guests' needs and for their wants."""
        cache_room = 0
        if self._intervals_since_cache_read < CACHE_INTERVALS:
            ballooned = any(self._balloons[userid].target_pages for userid in self._records)
            cache_room = shares.cache_room(seen, ballooned)
        others = sum(
            u.held_pages for userid, u in seen.guests.items() if userid not in self._records
        )
        merged = sample["ksm"]["pages_sharing"]
        needs = int(NEED_SHARE * (seen.frames + seen.xstor_pages)) - cache_room - others
        wants = shares.guest_budget(seen, cache_room, others)
        return cache_room, max(0, needs) + merged, wants + merged

    def _goal(
        self, use: GuestUse, own: Claim, division: Division, may_shrink: bool
    ) -> tuple[int, str]:
        """The size that the guest should have now, and why."""
        userid, whole = use.user["userid"], use.user["storage_pages"]
        record, balloon, share = (
            self._records[userid],
            self._balloons[userid],
            division.shares[userid],
        )
        strain, size = record.strain, whole - balloon.target_pages
        is_short = share < own.want_pages
        held = use.held_pages + use.user["shared_pages"]
        facts = f"{_condition(strain)}; its share is {_mib(share)}"
        if is_short and record.calm_intervals < CALM_INTERVALS:
            goal, why = share, facts
        elif held > share + max(LEAST_HEADROOM, LEAST_STEP * share):
            goal, why = share, f"{facts}, and CP holds {_mib(held)} for it"
        else:
            goal = min(whole, max(share, division.level_pages or whole))
            why = f"{facts}, and it keeps within that by itself"
        if goal < (1 - LEAST_STEP) * size and may_shrink:
            return goal, why
        if goal > size and not balloon.set_by_operator:
            step = LEAST_STEP if strain.hurts else LEAST_IDLE_GROWTH
            if goal == whole or goal > (1 + step) * size:
                return goal, f"the shrink hurt, so it is undone: {why}" if strain.hurts else why
        return size, why

    def _act(
        self, user: UserSample, size: int, reason: str, shortage: bool, seconds: float
    ) -> GuestDecision:
        userid, whole = user["userid"], user["storage_pages"]
        record, balloon = self._records[userid], self._balloons[userid]
        decision = balloon.decide(user, whole - size, reason)
        if not balloon.listens(user):
            decision = replace(decision, action="hold")
        if user["cap_pages"] not in (None, record.cap_pages):
            return replace(decision, cap_pages=user["cap_pages"])
        fault = _lack_of_cooperation(user, balloon, record, seconds)
        is_due = fault and (shortage or record.cap_pages is not None)
        record.cap_pages = max(size, LEAST_CAP_PAGES) if is_due and size < whole else None
        if record.cap_pages is not None:
            reason = f"{fault}, so it is capped; {reason}"
        elif user["cap_pages"] is not None:
            reason = f"it needs no cap any more; {reason}"
        changed = record.cap_pages != user["cap_pages"]
        return replace(decision, reason=reason, cap_pages=record.cap_pages, cap_changed=changed)


def _lack_of_cooperation(
    user: UserSample, balloon: Balloon, record: Record, seconds: float
) -> str | None:
    if not balloon.listens(user):
        return "it has no balloon driver"
    has_stalled = record.stalled_intervals >= max(PATIENCE_INTERVALS, PATIENCE_S / seconds)
    still_lags = record.cap_pages and balloon.target_pages - record.balloon_pages > LEAST_HEADROOM
    return "its balloon stays short of the target" if has_stalled or still_lags else None


def _is_tight(sample: Sample, seen: Observation) -> bool:
    could_overflow = sum(use.user["storage_pages"] for use in seen.guests.values()) > seen.frames
    free = sample["storage"]["free_frames"] + sample["mdc"]["storage_pages"]
    return could_overflow and free < TIGHT_SHARE * seen.frames


def _condition(strain: Strain) -> str:
    if strain.used_pages is None:
        return "it sends no statistics"
    if strain.hurts:
        return f"it waits for {strain.pain_per_s:.0f} pages/s from disk"
    if strain.refaults:
        return f"the minidisk cache serves its {strain.refaults_per_s:.0f} refaults/s"
    return f"it uses {_mib(strain.used_pages)} and does not hurt"


def _deeds(guests: list[GuestDecision]) -> str:
    counts = {
        "shrink": sum(guest.action == "shrink" for guest in guests),
        "grow": sum(guest.action == "grow" for guest in guests),
        "capped": sum(guest.cap_pages is not None for guest in guests),
    }
    return (
        ", ".join(f"{n} {word}" for word, n in counts.items() if n) or "no target needs to change"
    )


def _mib(pages: int) -> str:
    return f"{pages // PAGES_PER_MIB} MiB"
