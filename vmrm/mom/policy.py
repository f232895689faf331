"""Lets a MOM policy move the balloons and set the page scanner's controls."""

import logging
from collections import deque
from collections.abc import Callable
from datetime import datetime

from cpbase.sample import Sample, UserSample, users_by_id
from cpbase.units import KIB_PER_PAGE, PAGES_PER_MIB
from vmrm.balloon import Balloons
from vmrm.decision import BalloonKind, Decision, GuestDecision, KsmDecision
from vmrm.ksm.tuning import as_it_is, changed_to, scaled_sleep
from vmrm.mom import fields
from vmrm.mom.entity import GUEST_FIELDS, HOST_FIELDS, KSM_CONTROLS, Entity, Row
from vmrm.mom.evaluator import Outcome, evaluate
from vmrm.mom.in_force import PolicyFiles, Verdict
from vmrm.mom.outline import DISABLED, outline
from vmrm.mom.reader import Program
from vmrm.observation import free_kib, observe
from vmrm.settings import Interface

log = logging.getLogger("vmrm")


class MomPolicy:
    def __init__(
        self,
        first: Sample,
        manages: Callable[[str], bool],
        floor_pages: int,
        kind_of: Callable[[str], BalloonKind],
        files: PolicyFiles,
        history: int,
        ksm_scale: float | None,
        interface: Interface,
    ) -> None:
        """Without `ksm_scale`, the policy's KSM controls have no effect."""
        self._previous = first
        self._floor_pages = floor_pages
        self._balloons = Balloons(first, manages, kind_of, floor_pages)
        self._files = files
        self._ksm_scale = ksm_scale
        self._interface = interface
        self._warnings: dict[str, str] = {}
        self._host_rows: deque[Row] = deque(maxlen=history)
        self._guest_rows: dict[str, deque[Row]] = {}
        self._in_force: Program | None = None
        self._sets_ksm = False

    def decide(self, sample: Sample) -> Decision:
        seen = observe(self._previous, sample)
        managed = self._balloons.listening(self._balloons.follow(sample))
        self._remember(sample, managed)
        verdict = self._files.run(lambda program: self._evaluate(program, managed))
        self._note(verdict)
        guests = tuple(self._move(user, verdict.outcome) for user in managed.values())
        ksm = self._tune(sample, verdict.outcome)
        return Decision(
            time_s=sample["time_s"],
            policy="mom",
            shortage=seen.shortage,
            reason=_summary(sample, verdict, guests, ksm),
            pressure_per_s=round(seen.pressure_per_s, 1),
            guests=guests,
            ksm=ksm,
            policy_sha256=verdict.program.sha256 if verdict.program else None,
            error=verdict.error,
            warnings=self._warnings,
        )

    def delivered(self, message: GuestDecision) -> None:
        self._balloons.delivered(message)

    def _remember(self, sample: Sample, managed: dict[str, UserSample]) -> None:
        earlier = users_by_id(self._previous)
        self._host_rows.append(fields.host_row(self._previous, sample, datetime.now()))
        histories, seconds = {}, sample["time_s"] - self._previous["time_s"]
        for userid, user in managed.items():
            before = earlier.get(userid)
            if before and not (before["logged_on"] and before["resets"] == user["resets"]):
                before = None
            rows = self._guest_rows.get(userid) if before else None
            histories[userid] = rows = rows or deque(maxlen=self._host_rows.maxlen)
            rows.append(
                fields.guest_row(
                    before,
                    user,
                    seconds,
                    self._balloons[userid],
                    self._floor_pages,
                    self._interface,
                )
            )
        self._previous, self._guest_rows = sample, histories

    def _evaluate(self, program: Program, managed: dict[str, UserSample]) -> Outcome:
        guests = [
            Entity(
                {"name": name, "uuid": name, "pid": user["pid"]},
                GUEST_FIELDS,
                self._guest_rows[name],
            )
            for name, user in managed.items()
        ]
        return evaluate(program, Entity({"name": "Host"}, HOST_FIELDS, self._host_rows), guests)

    def _note(self, verdict: Verdict) -> None:
        if verdict.program and verdict.program is not self._in_force:
            self._in_force = verdict.program
            found = outline(verdict.program)
            self._sets_ksm = not set(KSM_CONTROLS).isdisjoint(found.controls)
            self._warnings = {"disabled": DISABLED} if DISABLED in found.warnings else {}
            log.info("policy in force: %s", " ".join(map(str, verdict.program.files)))
        for message in verdict.outcome.messages if verdict.outcome else ():
            log.info("policy says: %s", message)

    def _move(self, user: UserSample, outcome: Outcome | None) -> GuestDecision:
        userid, whole = user["userid"], user["storage_pages"]
        balloon = self._balloons[userid]
        if outcome is None:
            return balloon.decide(user, None, "the policy failed")
        setting = outcome.guests[userid].get("balloon_target")
        if setting is None:
            reason = outcome.withheld.get(userid, "the policy sets no target")
            return balloon.decide(user, None, reason)
        asked = setting.value // KIB_PER_PAGE
        size = min(whole, max(asked, self._floor_pages))
        has = (whole - balloon.held_pages(user)) // PAGES_PER_MIB
        reason = f"{setting.place} asks for {asked // PAGES_PER_MIB} MiB, and it has {has}"
        reason += "; the floor holds" * (size > asked)
        # As in MOM. That refills a balloon which gave way when its guest ran out of memory.
        return balloon.decide(user, whole - size, reason, repeat=True)

    def _tune(self, sample: Sample, outcome: Outcome | None) -> KsmDecision | None:
        settings = {k: v for k, v in outcome.host.items() if k in KSM_CONTROLS} if outcome else {}
        self._sets_ksm |= bool(settings)
        if self._ksm_scale is None or not self._sets_ksm:
            return None
        if not settings:
            return as_it_is(sample, "the policy sets no control")
        controls = {name.removeprefix("ksm_"): value for name, (value, _) in settings.items()}
        if "sleep_millisecs" in controls:
            controls["sleep_millisecs"] = scaled_sleep(controls["sleep_millisecs"], self._ksm_scale)
        reasons = (f"{place} sets {name} to {value}" for name, (value, place) in settings.items())
        return changed_to(sample, ", ".join(reasons), **controls)


def _summary(
    sample: Sample, verdict: Verdict, guests: tuple[GuestDecision, ...], ksm: KsmDecision | None
) -> str:
    if verdict.outcome is None:
        return f"nothing changes, because the policy failed: {verdict.error}"
    free = free_kib(sample) / KIB_PER_PAGE / sample["storage"]["frames"]
    deeds = [
        f"{action}s {count} of {len(guests)} guests"
        for action in ("shrink", "grow")
        if (count := sum(guest.action == action for guest in guests))
    ]
    if ksm and ksm.changed:
        deeds.append("retunes the scanner")
    who = f"{verdict.error}; the last good policy" if verdict.error else "the policy"
    return f"{free:.0%} of storage is free; {who} {' and '.join(deeds) or 'changes nothing'}"
