"""What the operator is told once a system is up."""

from collections.abc import Iterator

from cpbase.sample import Sample, UserSample, users_by_id
from cpbase.words import some_of
from cpsim.spec import SystemSpec
from cpsim.system import agent
from cpsim.system.logs import last_lines
from cpsim.system.manifest import GuestKind
from cpsim.system.readiness import LONGEST_PROBE_S, READY
from cpsim.system.running import RunningSystem


def boot_notes(system: RunningSystem, spec: SystemSpec, sample: Sample) -> Iterator[str]:
    """What users' own kernels and disks turned out to lack. The sample must have a census."""
    users = users_by_id(sample)
    for guest in spec.guests:
        userid = guest.userid
        if (outcome := system.boot_outcomes.get(userid, READY)) != READY:
            ending = last_lines(system.logs.console(userid), 3)
            yield f"{userid} {outcome}. Its console {'ends:' + ending if ending else 'is empty.'}"
        if guest.kernel and not spec.model and (shortfall := _hinting_shortfall(users[userid])):
            yield f"{userid}: {shortfall}"
        if guest.kernel and users[userid]["balloon"] and not users[userid]["stats"]:
            yield (
                f"{userid}: no driver has taken its virtio balloon yet. It gives nothing back "
                "through that until it loads virtio_balloon."
            )
        own_linux = users[userid]["logged_on"] and system.guests[userid] is GuestKind.OWN_LINUX
        if own_linux and not agent.answers(system.directory.agent_socket(userid), LONGEST_PROBE_S):
            yield f"{userid}: no exec agent answers, so reach it with `cpsim console`."
    yield from sample["warnings"]


def summary(system: RunningSystem, sample: Sample) -> Iterator[str]:
    yield f"System {system.name} is up. Its logs are in {system.logs.path}"
    if on := [user["userid"] for user in sample["users"] if user["logged_on"]]:
        yield f"Logged on: {some_of(on, ' ')}"
    if off := [u["userid"] for u in sample["users"] if u["guest"] and not u["logged_on"]]:
        yield f"Waiting for XAUTOLOG: {some_of(off, ' ')}"


def _hinting_shortfall(user: UserSample) -> str | None:
    """Judged by CP's page states, since a kernel image does not say what it will do."""
    census = user["census"]
    if not user["logged_on"] or census is None:
        return None
    if not user["memassist"]["active"]:
        return "this kernel marks nothing volatile, and gives no unused-page hints: ESSA is off."
    if census["volatile_resident"] + census["potentially_volatile"] + census["discarded"]:
        return None
    return (
        "this kernel marks nothing volatile. It gives unused-page hints only, "
        "so CP must page its file cache out instead of discarding it."
    )
