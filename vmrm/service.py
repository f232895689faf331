"""VMRM's loop. Only CP's clock paces it, so it also works where that clock is virtual."""

import json
import logging
from dataclasses import asdict, replace
from typing import TextIO

from cpbase.sample import Sample
from cpbase.units import KIB_PER_PAGE
from vmrm.assembly import make_manager
from vmrm.balloon import USERID, balloon_command
from vmrm.control import Control
from vmrm.decision import GuestDecision, KsmDecision, Policy
from vmrm.ksm.tuning import Tuner
from vmrm.settings import VmrmSpec

log = logging.getLogger("vmrm")


class Service:
    """VMRM since its logon. Whoever runs it calls `decide` again and again."""

    def __init__(
        self, control: Control, spec: VmrmSpec, tuner: Tuner | None, decisions: TextIO
    ) -> None:
        log.info("managing the memory of: %s", " ".join(spec.notify) or "nobody")
        self._control, self._spec, self._decisions = control, spec, decisions
        sample = control.sample()
        self._policy = make_manager(spec, tuner, _undilated(sample, spec.dilation))
        self._warned: dict[str, str] = {}
        self.due_s = sample["time_s"] + spec.interval_s

    def decide(self) -> None:
        """Waits until `due_s`, and acts on what it sees then."""
        control, policy = self._control, self._policy
        sample = control.sample(at_s=self.due_s, census=True)
        self.due_s = sample["time_s"] + self._spec.interval_s
        seen = _undilated(sample, self._spec.dilation)
        decision = replace(policy.decide(seen), time_s=sample["time_s"])
        log.info("%.1f s: %s", decision.time_s, decision.reason)
        for kind in decision.warnings.keys() - self._warned.keys():
            log.warning("warning: %s", decision.warnings[kind])
        self._warned = decision.warnings
        guests = tuple(_carry_out(control, policy, guest) for guest in decision.guests)
        ksm = decision.ksm and _set_scanner(control, decision.ksm)
        self._decisions.write(json.dumps(asdict(replace(decision, guests=guests, ksm=ksm))) + "\n")
        self._decisions.flush()


def _undilated(sample: Sample, dilation: float) -> Sample:
    """By a clock that much slower than CP's, since a policy must see undilated rates."""
    seen = sample.copy()
    seen["time_s"] /= dilation
    if "paging_busy_s" in seen:
        seen["paging_busy_s"] /= dilation
    seen["users"] = [user.copy() for user in sample["users"]]
    for user in seen["users"]:
        if stats := user.get("stats"):
            user["stats"] = {**stats, "age_s": stats["age_s"] / dilation}
    return seen


def _carry_out(control: Control, policy: Policy, guest: GuestDecision) -> GuestDecision:
    refused = None
    if guest.action != "hold":
        command = balloon_command(guest.balloon, guest.userid, guest.target_pages)
        refused = _command(control, command, f"{guest.action}: {guest.reason}")
        if refused is None:
            policy.delivered(guest)
    if guest.cap_changed:
        cap = "OFF" if guest.cap_pages is None else f"{guest.cap_pages * KIB_PER_PAGE}K"
        refused = _command(control, f"SET CAP {guest.userid} {cap}", guest.reason) or refused
    return replace(guest, refused=refused)


def _set_scanner(control: Control, ksm: KsmDecision) -> KsmDecision:
    if not ksm.changed:
        return ksm
    command = f"SET KSM RUN {ksm.run} PAGES {ksm.pages_to_scan} SLEEP {ksm.sleep_millisecs}"
    return replace(ksm, refused=_command(control, command, ksm.reason))


def _command(control: Control, command: str, reason: str) -> str | None:
    """Returns CP's answer if it refuses."""
    response = control.command(command, user=USERID)
    if response.rc:
        log.warning("%s failed: %s", command, response.text)
        return response.text
    log.info("%s (%s)", command, reason)
    return None
