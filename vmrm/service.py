"""VMRM's loop. Only CP's clock paces it, so it also works where that clock is virtual."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NoReturn, TextIO

from cpbase.sample import Sample
from cpbase.units import KIB_PER_PAGE
from vmrm.balloon import USERID, balloon_command
from vmrm.control import ControlClient
from vmrm.decision import GuestDecision, KsmDecision, Policy

log = logging.getLogger("vmrm")


def serve(
    control: ControlClient,
    make_policy: Callable[[Sample], Policy],
    interval_s: float,
    decisions: TextIO,
    dilation: float = 1.0,
) -> NoReturn:
    """Decides once an interval, until the connection raises `CpEndedError`."""
    sample = control.sample()
    policy = make_policy(_undilated(sample, dilation))
    warned: dict[str, str] = {}
    while True:
        sample = control.sample(at_s=sample["time_s"] + interval_s, census=True)
        decision = replace(policy.decide(_undilated(sample, dilation)), time_s=sample["time_s"])
        log.info("%.1f s: %s", decision.time_s, decision.reason)
        for kind in decision.warnings.keys() - warned.keys():
            log.warning("warning: %s", decision.warnings[kind])
        warned = decision.warnings
        guests = tuple(_carry_out(control, policy, guest) for guest in decision.guests)
        ksm = decision.ksm and _set_scanner(control, decision.ksm)
        decisions.write(json.dumps(asdict(replace(decision, guests=guests, ksm=ksm))) + "\n")
        decisions.flush()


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


def _carry_out(control: ControlClient, policy: Policy, guest: GuestDecision) -> GuestDecision:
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


def _set_scanner(control: ControlClient, ksm: KsmDecision) -> KsmDecision:
    if not ksm.changed:
        return ksm
    command = f"SET KSM RUN {ksm.run} PAGES {ksm.pages_to_scan} SLEEP {ksm.sleep_millisecs}"
    return replace(ksm, refused=_command(control, command, ksm.reason))


def _command(control: ControlClient, command: str, reason: str) -> str | None:
    """Returns CP's answer if it refuses."""
    response = control.command(command, user=USERID)
    if response.rc:
        log.warning("%s failed: %s", command, response.text)
        return response.text
    log.info("%s (%s)", command, reason)
    return None
