"""The one way from an experiment to a system: who the guests are, their mode, their workloads.

It changes nothing on disk.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import format_size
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
from cpsim.config.modes import Mode
from cpsim.config.servers import ServerGroup
from cpsim.spec import BUILT_KERNEL_CPUS, GuestSpec, ModelSpec, SystemSpec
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
    if directory:
        guests, blank_minidisks = _from_directory(experiment, directory, group_of, notes)
        # Nobody is there to log the others on, and their disks would all have to be copied.
        guests = [guest for guest in guests if guest.autolog or not measured]
    else:
        guests, blank_minidisks = _from_servers(experiment, group_of, notes), None

    run, images = experiment.run, {d.path for g in guests for d in g.disks if d.is_kept}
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
    if is_loaded:
        guests = [
            with_workload(g, group_of[g.userid], run.seed) if g.autolog else g for g in guests
        ]
        if engine == "model":
            _check_model(experiment)
        else:
            _check_roots(guests, group_of)

    for userid, storage in experiment.client_storage(engine).items():
        guests.append(in_mode(GuestSpec(userid, storage), Mode.parse("none"), notes))

    model, workload = experiment.model, experiment.workload
    spec = replace(
        empty_system(experiment.system, experiment.disks, run.seed),
        guests=tuple(guests),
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
    return SystemPlan(
        asked, experiment, engine, spec, notes.lines(), loaded, directory, blank_minidisks, images
    )


def stored_images(experiment: Experiment) -> set[Path]:
    """A measurement's `SystemPlan.images`, without the rest of the plan."""
    if not (table := experiment.directory):
        return set()
    directory = read_directory(table)
    users = [user for userid, user in directory.users.items() if userid in table.guests]
    attached = MinidiskPlanner(directory, experiment, Notes()).attach(users).values()
    return {disk.path for disks in attached for disk in disks if disk.is_kept}


def change_times(images: Iterable[Path]) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns if path.exists() else 0 for path in images}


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
) -> tuple[list[GuestSpec], BlankMinidisks]:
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
    return guests, minidisks.blank_minidisks


def _usable_cpus(user: User, guest: GuestSpec, notes: Notes) -> int:
    if guest.kernel or user.cpus <= BUILT_KERNEL_CPUS:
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


def _check_roots(guests: list[GuestSpec], group_of: dict[str, ServerGroup]) -> None:
    busy = (g for g in guests if g.autolog and (g.startup or group_of[g.userid].clients))
    if userids := [guest.userid for guest in busy if not guest.built_root]:
        raise InputError(
            f"{some_of(userids)}: a workload needs cpsim's root image, and not a root of the "
            'guest\'s own; give it root = "built", or a group with workload.kind = "idle"'
        )


def _check_model(experiment: Experiment) -> None:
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
