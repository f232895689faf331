"""Applies a mode: to a guest's kernel parameters and balloon, and to VMRM."""

from collections.abc import Mapping
from dataclasses import replace

from cpbase.units import PAGE_BYTES
from cpsim.config.experiment import Experiment
from cpsim.config.guests.notes import Notes
from cpsim.config.modes import Mode
from cpsim.config.parmfile import cmma_setting, name_of, switches_of, usable_bytes, values_of
from cpsim.spec import VMRM_USERID, BalloonSpec, GuestSpec
from vmrm.config import load_config, matches
from vmrm.mom.outline import outline
from vmrm.mom.reader import read_program
from vmrm.settings import ManagedGuests, VmrmSpec


def in_mode(guest: GuestSpec, mode: Mode, notes: Notes, mode_wins: bool = True) -> GuestSpec:
    """With `mode_wins`, the user chose the mode, so it overrides the guest's own `cmma=`."""
    own, discards = guest.parameters, switches_of("page_discard", guest.parameters)
    contrary = ["cmma"] if cmma_setting(own) not in (None, mode.essa) else []
    if mode.essa and discards and discards[-1] != mode.volatile:
        contrary.append("page_discard")
    for name in contrary:
        what = "uses no ESSA" if name == "cmma" else "marks nothing volatile"
        kept = f"it {what} despite mode {mode}, for its {name}=off"
        notes.add(f"the mode overrides its {name}= parameter" if mode_wins else kept, guest.userid)
    if mode_wins:
        own = tuple(text for text in own if name_of(text) not in contrary)
    # Linux turns CMMA on unless it is told not to.
    hints = ("cmma=on", *["page_discard=off"] * (not mode.volatile)) if mode.essa else ("cmma=off",)
    # Beside CMM1's balloon, a policy needs the device for its statistics.
    has_device = mode.fpr or mode.balloon == "virtio" or mode.policy != "classic"
    return replace(
        guest,
        parameters=own if cmma_setting(own) is False and mode.essa else (*hints, *own),
        balloon=BalloonSpec(free_page_reporting=mode.fpr) if has_device else None,
        intercepts=mode.intercepts,
    )


def has_vmrm(experiment: Experiment) -> bool:
    run = experiment.run.mode
    return bool(run.ksm or any(_rule("*", g.mode, run) for g in experiment.server_groups()))


def vmrm_for(
    experiment: Experiment, guests: list[GuestSpec], modes: Mapping[str, Mode], notes: Notes
) -> VmrmSpec | None:
    """None if VMRM has nothing to do. `modes` is by user id."""
    table, run = experiment.vmrm, experiment.run.mode
    notify = _notified(experiment, guests, notes)
    if not has_vmrm(experiment):
        return None
    if run.policy == "mom":
        for warning in outline(read_program(table.policy_paths)).warnings:
            notes.add(warning)
    usable = {g.userid: usable_bytes(g.parameters, g.storage_bytes) for g in guests}
    for guest in guests:
        balloon, senders = modes[guest.userid].balloon, values_of("cmm.sender", guest.parameters)
        if balloon and table.floor >= usable[guest.userid]:
            notes.add("vmrm.floor is not below its size, so it never shrinks", guest.userid)
        if balloon == "cmm1" and senders and senders[-1].upper() != VMRM_USERID:
            note = f"a guest that ignores VMRM, because its cmm.sender is not {VMRM_USERID}"
            notes.add(note, guest.userid)
    return VmrmSpec(
        notify,
        tuple(filter(None, (_rule(userid, mode, run) for userid, mode in modes.items()))),
        table.floor,
        table.interval,
        table.overask,
        experiment.run.dilation,
        {g.userid: n // PAGE_BYTES for g in guests if (n := usable[g.userid]) < g.storage_bytes},
        table.policy or (),
        table.history,
        table.interface,
        experiment.ksm.spec(table.interval) if run.ksm else None,
    )


def _rule(userid: str, mode: Mode, run: Mode) -> ManagedGuests | None:
    if mode.balloon:
        return ManagedGuests(userid, mode.policy, mode.balloon)
    # A guest with no balloon can still be capped. One that marks its cache volatile cooperates.
    is_cappable = run.policy == "guarded" and not mode.volatile
    return ManagedGuests(userid, "guarded", "virtio") if is_cappable else None


def _notified(experiment: Experiment, guests: list[GuestSpec], notes: Notes) -> tuple[str, ...]:
    if not (path := experiment.vmrm.config):
        return VmrmSpec.notify
    config = load_config(path)
    if keywords := sorted({statement.split()[0] for statement in config.no_effect}):
        notes.add(f"{path.name}: accepted, with no effect here: {', '.join(keywords)}")
    if not config.notify:
        notes.add(f"{path.name} has no NOTIFY MEMORY, so VMRM will shrink no guest")
    for pattern in config.notify:
        if not any(matches(pattern, guest.userid) for guest in guests):
            notes.add(f"{path.name}: NOTIFY MEMORY {pattern} matches no user that can run")
    return tuple(config.notify)
