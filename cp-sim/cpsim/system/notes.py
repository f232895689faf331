"""What the operator is told once a system is up."""

from collections.abc import Iterator

from cpbase.sample import Sample, UserSample, hints_given, users_by_id
from cpbase.words import some_of
from cpsim.spec import SystemSpec
from cpsim.system.logs import last_lines
from cpsim.system.manifest import GuestKind
from cpsim.system.readiness import READY
from cpsim.system.running import RunningSystem


def boot_notes(system: RunningSystem, spec: SystemSpec, sample: Sample) -> Iterator[str]:
    """What users' own kernels and disks turned out to lack. The sample must have a census."""
    users = users_by_id(sample)
    for guest in spec.guests:
        userid = guest.userid
        if (outcome := system.boot_outcomes.get(userid, READY)) != READY:
            ending = last_lines(system.logs.console(userid), 3)
            yield f"{userid} {outcome}. Its console {'ends:' + ending if ending else 'is empty.'}"
        is_own = not (guest.has_built_kernel or spec.model)
        if is_own and (shortfall := _hinting_shortfall(users[userid])):
            yield f"{userid}: {shortfall}"
        if is_own and users[userid]["balloon"] and not users[userid]["stats"]:
            yield (
                f"{userid}: no driver has taken its virtio balloon yet. It gives nothing back "
                "through that until it loads virtio_balloon."
            )
        own_linux = users[userid]["logged_on"] and system.guests[userid] in (
            GuestKind.OWN_LINUX,
            GuestKind.FROM_DISK,
        )
        if own_linux and not system.has_agent(userid):
            yield f"{userid}: no exec agent answers, so reach it with `cpsim console`."
    yield from sample["warnings"]


def summary(system: RunningSystem, sample: Sample) -> Iterator[str]:
    yield f"System {system.name} is up. Its logs are in {system.logs.path}"
    if on := [user["userid"] for user in sample["users"] if user["logged_on"]]:
        yield f"Logged on: {some_of(on, ' ')}"
    if off := [u["userid"] for u in sample["users"] if u["guest"] and not u["logged_on"]]:
        yield f"Waiting for XAUTOLOG: {some_of(off, ' ')}"


def _hinting_shortfall(user: UserSample) -> str | None:
    hints = hints_given(user)
    if hints == "none":
        return "this kernel marks nothing volatile, and gives no unused-page hints: ESSA is off."
    if hints != "unused":
        return None
    return (
        "this kernel marks nothing volatile. It gives unused-page hints only, "
        "so CP must page its file cache out instead of discarding it."
    )
