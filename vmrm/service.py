"""VMRM's loop. Only CP's clock paces it, so it also works where that clock is virtual."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NoReturn, TextIO

from vmrm.balloon import USERID
from vmrm.control import ControlClient
from vmrm.dilation import undilated
from vmrm.policy import Decision, FairSharePolicy, GuestDecision
from vmrm.sample import PAGES_PER_MIB, Sample

log = logging.getLogger("vmrm")


def serve(
    control: ControlClient,
    make_policy: Callable[[Sample], FairSharePolicy],
    interval_s: float,
    decisions: TextIO,
    dilation: float = 1.0,
) -> NoReturn:
    """Decides once an interval, until the connection raises `CpEndedError`."""
    sample = control.sample()
    policy = make_policy(undilated(sample, dilation))
    while True:
        sample = control.sample(at_s=sample["time_s"] + interval_s, census=True)
        decision = replace(policy.decide(undilated(sample, dilation)), time_s=sample["time_s"])
        log.info("%.1f s: %s", decision.time_s, decision.reason)
        guests = tuple(_carry_out(control, policy, guest) for guest in decision.guests)
        _record(replace(decision, guests=guests), decisions)


def _carry_out(
    control: ControlClient, policy: FairSharePolicy, guest: GuestDecision
) -> GuestDecision:
    if guest.action == "hold":
        return guest
    command = f"SMSG {guest.userid} CMM SHRINK {guest.target_pages}"
    response = control.command(command, user=USERID)
    if response.rc:
        log.warning("%s failed: %s", command, response.text)
        return replace(guest, refused=response.text)
    policy.delivered(guest)
    log.info("%s (%s, leaves %d MiB)", command, guest.action, guest.size_pages // PAGES_PER_MIB)
    return guest


def _record(decision: Decision, decisions: TextIO) -> None:
    decisions.write(json.dumps(asdict(decision)) + "\n")
    decisions.flush()
