"""Boots test images, each on a system of its own, and collects their verdicts."""

from dataclasses import dataclass, replace

from cpsim.host import is_emulated
from cpsim.ipl.transcript import PASSED, Check, Result, Transcript
from cpsim.spec import Accelerator, SystemSpec
from cpsim.system import RunningSystem, start
from cpsim.system.checks import lacking_intercepts
from cpsim.system.logs import last_lines
from cpsim.system.waiting import wait_until

# Limits are in processor time, so that a busy host fails no test. This one ends an idle hang.
BUSY_HOST_SLOWDOWN = 10
EMULATED_HOST_SLOWDOWN = 5


@dataclass(frozen=True)
class Trial:
    """A system, and the name under which each of its guests is reported."""

    suite: str
    names: tuple[str, ...]
    system: SystemSpec
    timeout_s: float


def run_trial(trial: Trial, accelerator: Accelerator = "tcg") -> list[Result]:
    spec = replace(trial.system, accelerator=accelerator)
    if lacking := lacking_intercepts(spec):
        skip = Check("skip", f"needs {lacking}, which this host's KVM does not pass on")
        return [Result(trial.suite, name, (skip,)) for name in trial.names]
    if is_emulated():
        trial = replace(trial, timeout_s=trial.timeout_s * EMULATED_HOST_SLOWDOWN)
    with start(spec, wait=False) as system:
        wait_until(lambda: _is_over(system, trial), trial.timeout_s * BUSY_HOST_SLOWDOWN)
        return [
            Result(trial.suite, name, _checks(system, guest.userid, trial.timeout_s))
            for name, guest in zip(trial.names, trial.system.guests, strict=True)
        ]


def _is_over(system: RunningSystem, trial: Trial) -> bool:
    used_s = [user["cpu_s"] for user in system.sample()["users"] if user["logged_on"]]
    return not used_s or max(used_s) > trial.timeout_s


def _checks(system: RunningSystem, userid: str, timeout_s: float) -> tuple[Check, ...]:
    """The image's own verdicts, and one more if it did not end as it should."""
    user = system.user(userid)
    transcript = Transcript.read(system.logs.console(userid))
    if user["logged_on"]:
        problem = f"did not end within {timeout_s:g} s of processor time"
    elif not user["ended"]:
        problem = "was never started"
    elif user["ended"]["failed"] or transcript.status is None:
        problem = f"ended early: {user['ended']['reason']}{last_lines(system.logs.user(userid), 2)}"
    elif transcript.exited_badly and all(c.outcome != "fail" for c in transcript.checks):
        problem = f"ended with status {transcript.status}"
    elif transcript.status == PASSED and not transcript.checks:
        return (Check("pass", "the image ended normally"),)
    else:
        return transcript.checks
    return (*transcript.checks, Check("fail", f"the image {problem}"))
