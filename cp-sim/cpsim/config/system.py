"""The one way from an experiment to a system: who the guests are, their mode, their workloads.

It changes nothing on disk.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import MIB, format_size
from cpbase.words import some_of
from cpsim.config.dilation import dilated
from cpsim.config.directory import Directory, User
from cpsim.config.experiment import Experiment
from cpsim.config.guests.blank_minidisks import BlankMinidisks
from cpsim.config.guests.boot import BootPlanner
from cpsim.config.guests.cooperation import in_mode, vmrm_for
from cpsim.config.guests.equipment import with_workload
from cpsim.config.guests.logons import choose_logons, read_directory
from cpsim.config.guests.minidisks import MinidiskPlanner
from cpsim.config.guests.notes import Notes
from cpsim.config.hardware import empty_system
from cpsim.config.installation import BUSYBOX, DEBIAN
from cpsim.config.modes import Mode
from cpsim.config.servers import ServerGroup
from cpsim.config.workload import Workload
from cpsim.disk_image import DiskImage
from cpsim.spec import (
    BUILT_KERNEL_CPUS,
    CONSOLE,
    MAX_PARM_BYTES,
    DiskSpec,
    GuestSpec,
    ModelSpec,
    SystemSpec,
)
from cpsim.types import EngineName


@dataclass(frozen=True)
class SystemPlan:
    experiment: Experiment
    # The same with its times as the clock will show them, which the spec has too.
    timed: Experiment
    engine: EngineName
    spec: SystemSpec
    notes: list[str]
    # The groups whose workloads are attached.
    loaded: list[ServerGroup]
    directory: Directory | None
    blank_minidisks: BlankMinidisks | None
    # The user's disk images that the guests start from.
    images: set[Path]


def plan_system(
    asked: Experiment, engine: EngineName = "live", measured: bool = False
) -> SystemPlan:
    """A directory that is not `measured` gets workloads only if the experiment names some."""
    experiment = dilated(asked)
    notes, groups = Notes(), experiment.server_groups()
    group_of = {userid: group for group in groups for userid in group.machines}
    directory = read_directory(experiment.directory) if experiment.directory else None
    guests, minidisks = _guests_of(experiment, notes, measured)

    run, images = experiment.run, _images_of(guests)
    modes = {g.userid: group_of[g.userid].mode if g.autolog else run.mode for g in guests}
    chosen = {userid for userid, group in group_of.items() if group.table.mode}
    guests = [
        in_mode(g, modes[g.userid], notes, "mode" in run.model_fields_set or g.userid in chosen)
        for g in _partitioned(experiment, guests, experiment.least_storage(engine), notes)
    ]
    vmrm = vmrm_for(experiment, guests, modes, notes)

    is_loaded = (
        measured or not directory or bool({"workload", "groups"} & experiment.model_fields_set)
    )
    guests = [
        _equipped(experiment, guest, group_of[guest.userid], is_loaded, notes)
        if guest.autolog
        else guest
        for guest in guests
    ]
    if engine == "live":
        _check_roots(guests, group_of if is_loaded else {})
        _note_lost_consoles(guests, notes)
    else:
        _check_model(experiment, groups if is_loaded else [])
        if any(guest.ipl for guest in guests) and directory:
            notes.add("the model boots no disk, so its own Linux stands in for the guests'")

    for userid, storage in experiment.client_storage(engine).items():
        guests.append(in_mode(GuestSpec(userid, storage), Mode.parse("none"), notes))

    model, workload = experiment.model, experiment.workload
    spec = replace(
        empty_system(experiment.system, experiment.disks, run.seed),
        guests=tuple(guests),
        absent_users=_absent_users(directory, guests, None if measured else minidisks),
        vmrm=vmrm,
        model=ModelSpec(
            model.machine,
            model.processors,
            measured,
            workload.files,
            workload.file_size,
            model.linux,
            model.clients,
        )
        if engine == "model"
        else None,
        # A directory's guests have links and commands of their own, which need a real logon.
        saved_systems=run.saved_system and not directory,
        copies_disks=measured,
    )
    loaded = groups if is_loaded else []
    blank_minidisks = minidisks.blank_minidisks if minidisks else None
    return SystemPlan(
        asked, experiment, engine, spec, notes.lines(), loaded, directory, blank_minidisks, images
    )


def _absent_users(
    directory: Directory | None, guests: list[GuestSpec], minidisks: MinidiskPlanner | None
) -> tuple[tuple[str, tuple[DiskSpec, ...]], ...]:
    """Without `minidisks` none can be linked, as a measurement must leave them unchanged."""
    present = {guest.userid for guest in guests}
    users = (u for u in directory.users.values() if u.userid not in present) if directory else ()
    return tuple((user.userid, minidisks.linkable(user) if minidisks else ()) for user in users)


def stored_images(experiment: Experiment) -> set[Path]:
    """A measurement's `SystemPlan.images`."""
    has_files = experiment.directory or any(
        group.table.image not in (BUSYBOX, DEBIAN) for group in experiment.server_groups()
    )
    return _images_of(_guests_of(experiment, Notes(), measured=True)[0]) if has_files else set()


def _images_of(guests: list[GuestSpec]) -> set[Path]:
    kept = [disk for guest in guests for disk in guest.disks if disk.is_kept]
    bases = [disk.base for guest in guests for disk in guest.temporary_disks]
    chains = [disk.layers for disk in kept] + [b.layers for b in bases if isinstance(b, DiskImage)]
    return {layer.path for chain in chains for layer in chain}


def change_times(images: Iterable[Path]) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns if path.exists() else 0 for path in images}


def _guests_of(
    experiment: Experiment, notes: Notes, measured: bool
) -> tuple[list[GuestSpec], MinidiskPlanner | None]:
    group_of = {userid: group for group in experiment.server_groups() for userid in group.machines}
    if not experiment.directory:
        return _from_servers(experiment, group_of, notes), None
    directory = read_directory(experiment.directory)
    guests, minidisks = _from_directory(experiment, directory, group_of, notes)
    # Nobody is there to log the others on, and their disks would all have to be copied.
    return [guest for guest in guests if guest.autolog or not measured], minidisks


def _from_servers(
    experiment: Experiment, group_of: dict[str, ServerGroup], notes: Notes
) -> list[GuestSpec]:
    boots = BootPlanner(experiment, notes)
    return [
        boots.booting(GuestSpec(userid, group.table.storage, cpus=group.table.cpus), group.table)
        for userid, group in group_of.items()
    ]


def _from_directory(
    experiment: Experiment, directory: Directory, group_of: dict[str, ServerGroup], notes: Notes
) -> tuple[list[GuestSpec], MinidiskPlanner]:
    started, waiting = choose_logons(experiment, directory, notes)
    if {user.userid for user in started} != group_of.keys():
        raise InputError(f"{directory.path} has changed while cpsim was using it; start again")
    if "storage" not in (system := experiment.system).model_fields_set:
        notes.add(
            f"real storage is {format_size(system.storage)}, xstor {format_size(system.xstor)} and "
            f"paging space {format_size(system.paging)}; choose with --set system.storage=SIZE"
        )
    users = [directory.users[userid] for userid in group_of] + waiting
    boots, minidisks = BootPlanner(experiment, notes), MinidiskPlanner(directory, experiment, notes)
    disks, guests = minidisks.attach(users), []
    for user in users:
        group = group_of.get(user.userid)
        guest = GuestSpec(
            user.userid,
            user.storage_bytes,
            user.max_storage_bytes,
            # Each possible CPU costs QEMU a part of its buffer for translated code.
            max_cpus=min(user.max_cpus, BUILT_KERNEL_CPUS),
            standby_bytes=user.standby_bytes // MIB * MIB,
            reserved_bytes=user.reserved_bytes // MIB * MIB,
            classes=user.classes,
            memassist=user.memassist,
            autolog=group is not None,
            disks=tuple(sorted(disks[user.userid], key=lambda disk: disk.device)),
            commands=tuple(user.commands),
        )
        guest = boots.booting(guest, group.table if group else experiment.servers, user)
        guests.append(replace(guest, cpus=_usable_cpus(user, guest, notes)))
    for warning in directory.warnings:
        notes.add(warning)
    if names := sorted(
        {name for user in users for name in user.no_effect}.union(directory.no_effect)
    ):
        notes.add(f"accepted, with no effect here: {', '.join(names)}")
    return guests, minidisks


def _usable_cpus(user: User, guest: GuestSpec, notes: Notes) -> int:
    if not guest.has_built_kernel or user.cpus <= BUILT_KERNEL_CPUS:
        return user.cpus
    note = f"it gets {BUILT_KERNEL_CPUS} of its {user.cpus} CPUs, as cpsim's kernel uses no more"
    notes.add(note, user.userid)
    return BUILT_KERNEL_CPUS


def _partitioned(
    experiment: Experiment, guests: list[GuestSpec], least: int, notes: Notes
) -> list[GuestSpec]:
    if (share := experiment.partition_bytes) is None:
        return guests
    if share < least:
        count, fitting = len(experiment.userids), experiment.system.storage // least
        what = "the groups' counts" if experiment.groups else "servers.count"
        fewer = f"lower {'the logons' if experiment.directory else what} to {fitting}, or "
        raise InputError(
            f"mode partition leaves each of {count} servers {format_size(share)}, and Linux needs "
            f"{format_size(least)} to boot; {fewer if fitting else ''}"
            f"raise system.storage to {format_size(count * least)}"
        )
    if experiment.directory:
        notes.add(f"partitioning limits each guest to {format_size(share)}")
    return [replace(guest, storage_bytes=min(guest.storage_bytes, share)) for guest in guests]


def _equipped(
    experiment: Experiment, guest: GuestSpec, group: ServerGroup, is_loaded: bool, notes: Notes
) -> GuestSpec:
    rules = experiment.cpuplugd.rules() if group.mode.cpuplugd else None
    for warning in rules.warnings if rules else ():
        notes.add(f"cpuplugd.conf: {warning}")
    if rules and experiment.run.dilation != 1:
        notes.add("run.dilation does not stretch cpuplugd's UPDATE, or its rates")
    if not (is_loaded or rules):
        return guest
    if not is_loaded:
        idle = group.table.model_copy(update={"workload": Workload(kind="idle"), "swap": None})
        group = replace(group, table=idle)
    return with_workload(guest, group, experiment.run.seed, rules)


def _note_lost_consoles(guests: list[GuestSpec], notes: Notes) -> None:
    for guest in guests:
        sign = "=" * bool(guest.ipl and guest.ipl.takes_the_place)
        if guest.ipl and len(sign + " ".join([CONSOLE, *guest.parameters])) > MAX_PARM_BYTES:
            notes.add(f"its PARM has no room for {CONSOLE}; put that on its disk", guest.userid)


def _check_roots(guests: list[GuestSpec], loaded: dict[str, ServerGroup]) -> None:
    busy = (g for g in guests if g.startup or (g.userid in loaded and loaded[g.userid].clients))
    if userids := [guest.userid for guest in busy if not (guest.built_root or guest.ipl)]:
        raise InputError(
            f"{some_of(userids)}: a workload needs cpsim's root image, or an IPL from disk; give "
            'it root = "built", a boot record, or a group with workload.kind = "idle"'
        )


def _check_model(experiment: Experiment, loaded: list[ServerGroup]) -> None:
    if any(group.mode.cpuplugd for group in experiment.server_groups()):
        raise InputError("cpuplugd is a program, which needs real guests; use --engine live")
    if not loaded:
        return
    least = experiment.least_storage("model")
    if small := [userid for userid, size in experiment.storage_by_user().items() if size < least]:
        raise InputError(
            f"{some_of(small)}: a guest of model.linux={experiment.model.linux} needs "
            f"{format_size(least)} to boot; give it that, or use --set model.linux=cpsim"
        )
    for group in experiment.server_groups():
        if group.workload.work.needs_real_guests:
            kind = group.workload.kind
            raise InputError(f'a workload of kind "{kind}" needs real guests; use --engine live')
        if group.workload.setup.strip():
            key = f"groups.{group.name}.workload.setup" if experiment.groups else "workload.setup"
            raise InputError(
                f"{key} is a script, which needs real guests; use --engine live, or model the "
                f"servers without it by --set {key}="
            )
