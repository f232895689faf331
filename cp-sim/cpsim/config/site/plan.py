"""Works out the system that a directory or system file describes. It changes nothing on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cpsim.config.directory import Directory, User, load_directory
from cpsim.config.document import Document
from cpsim.config.hardware import system_spec
from cpsim.config.kinds import kind_of, refuse_other_kind
from cpsim.config.management import vmrm_spec
from cpsim.config.modes import Mode
from cpsim.config.parmfile import usable_bytes
from cpsim.config.site.blank_minidisks import BlankMinidisks
from cpsim.config.site.boot import BootPlanner, Load
from cpsim.config.site.minidisks import MinidiskPlanner
from cpsim.config.site.notes import Notes
from cpsim.config.site.references import check_references
from cpsim.config.site.sizing import sized_for
from cpsim.config.site.systemfile import SystemFile
from cpsim.config.text import as_input_errors, some_of
from cpsim.config.units import MIB, format_size
from cpsim.errors import InputError
from cpsim.system.spec import (
    BUILT_KERNEL_CPUS,
    MIN_LINUX_BYTES,
    DiskSpec,
    GuestSpec,
    SystemSpec,
    VmrmSpec,
)
from vmrm.config import load_config, matches
from vmrm.mom.outline import outline
from vmrm.mom.reader import read_program

DEFAULT_LOGONS = 8
MOST_LOGONS = 256
# Every sample describes each user, whether or not it is logged on.
MOST_WAITING = 1000


@dataclass(frozen=True)
class Plan:
    spec: SystemSpec
    mode: Mode
    directory: Directory
    notes: list[str]
    blank_minidisks: BlankMinidisks


def plan_system(path: Path, mode: Mode | None = None, overrides: Sequence[str] = ()) -> Plan:
    document = _read_document(path, overrides)
    settings = document.validate(SystemFile)
    _check_kinds(settings, path)
    directory = load_directory(settings.directory.file, settings.directory.system)
    check_references(document, settings, directory)
    chosen = mode or settings.run.mode
    mode = chosen or Mode.parse("both" if settings.vmrm.config else "cmma")
    notes = Notes()
    boots = BootPlanner(settings, mode, chosen is not None, notes)
    started, waiting = _choose_logons(settings, _runnable(directory, notes), boots, notes)
    hardware = _hardware(settings, started, waiting, notes)
    loads = {user.userid: boots.load_for(user) for user in started + waiting}
    minidisks = MinidiskPlanner(directory, settings, notes)
    disks = minidisks.attach(started + waiting)
    guests = [
        _guest(user, loads[user.userid], disks[user.userid], group is started, notes)
        for group in (started, waiting)
        for user in group
    ]
    guests = [replace(guest, balloon=mode.balloon_device) for guest in guests]
    if mode.partition:
        guests = _partitioned(guests, hardware.storage_bytes // max(len(started), 1), notes)
    spec = replace(hardware, guests=tuple(guests), vmrm=_vmrm(settings, mode, guests, notes))
    lines = notes.lines() + directory.warnings + summarise_no_effect(started + waiting, directory)
    return Plan(spec, mode, directory, lines, minidisks.blank_minidisks)


def summarise_no_effect(users: Sequence[User], directory: Directory) -> list[str]:
    names = sorted({name for user in users for name in user.no_effect}.union(directory.no_effect))
    return [f"accepted, with no effect here: {', '.join(names)}"] if names else []


def _read_document(path: Path, overrides: Sequence[str]) -> Document:
    kind = kind_of(path)
    if kind == "system":
        return Document.read(path, overrides)
    if kind != "directory":
        raise InputError(f"{path} describes no users; give a user directory or a system file")
    document = Document(path, {"directory": {"file": str(path.absolute())}})
    document.override(overrides)
    return document


def _check_kinds(settings: SystemFile, given: Path) -> None:
    if not settings.directory.file.samefile(given):
        refuse_other_kind(settings.directory.file, "directory")
    if settings.vmrm.config:
        refuse_other_kind(settings.vmrm.config, "vmrm")
    boots = (*settings.ipl.values(), *settings.users.values())
    for parmfile in {boot.parmfile for boot in boots if boot.parmfile}:
        refuse_other_kind(parmfile, "parm")


def _runnable(directory: Directory, notes: Notes) -> list[User]:
    runnable = []
    for user in directory.users.values():
        if obstacle := user.obstacle:
            notes.add(f"cannot run: {obstacle}", user.userid)
        else:
            runnable.append(user)
    if not runnable:
        example = "USER LINUX01 AUTOONLY 512M 1G G"
        headline = f"{directory.path}: no entry can run here; add one such as {example}"
        raise InputError("\n".join([headline, *notes.lines()[:DEFAULT_LOGONS]]))
    return runnable


def _choose_logons(
    settings: SystemFile, users: list[User], boots: BootPlanner, notes: Notes
) -> tuple[list[User], list[User]]:
    """Returns the users that log on at the start, and those that wait for XAUTOLOG."""
    patterns = settings.directory.logon
    mapped_first = sorted(users, key=lambda user: not boots.is_mapped(user))
    if patterns is None:
        started = mapped_first[:DEFAULT_LOGONS]
    else:
        started = [user for user in users if any(matches(p, user.userid) for p in patterns)]
    if len(started) > MOST_LOGONS:
        raise InputError(
            f"directory.logon names {len(started)} users, over the limit of {MOST_LOGONS}; "
            "name fewer, and XAUTOLOG others as you need them"
        )
    userids = {user.userid for user in started}
    return started, _waiting([user for user in mapped_first if user.userid not in userids], notes)


def _waiting(others: list[User], notes: Notes) -> list[User]:
    userids = [user.userid for user in others]
    choose = "choose with --set directory.logon=ID,ID"
    if waiting := userids[:MOST_WAITING]:
        notes.add(f"not logged on: {some_of(waiting)}; use XAUTOLOG, or {choose}")
    if left_out := userids[MOST_WAITING:]:
        notes.add(f"only {MOST_WAITING} users can wait, so not {some_of(left_out)}; {choose}")
    return others[:MOST_WAITING]


def _hardware(
    settings: SystemFile, started: list[User], waiting: list[User], notes: Notes
) -> SystemSpec:
    started_bytes = sum(user.storage_bytes for user in started)
    defined_bytes = started_bytes + sum(user.storage_bytes for user in waiting)
    system = sized_for(settings.system, started_bytes, defined_bytes)
    if "storage" not in settings.system.model_fields_set:
        notes.add(
            f"real storage is {format_size(system.storage)}, xstor {format_size(system.xstor)} and "
            f"paging space {format_size(system.paging)}; choose with --set system.storage=SIZE"
        )
    return system_spec(system, settings.disks.scaled_to(system.storage), (), seed=settings.run.seed)


def _guest(user: User, load: Load, disks: list[DiskSpec], autolog: bool, notes: Notes) -> GuestSpec:
    cpus = user.cpus if load.kernel else min(user.cpus, BUILT_KERNEL_CPUS)
    if cpus < user.cpus:
        notes.add(
            f"it gets {cpus} of its {user.cpus} CPUs, as cpsim's kernel uses no more", user.userid
        )
    usable = usable_bytes(load.parameters, user.storage_bytes)
    return GuestSpec(
        userid=user.userid,
        storage_bytes=user.storage_bytes,
        max_storage_bytes=user.max_storage_bytes,
        usable_bytes=usable if usable < user.storage_bytes else None,
        cpus=cpus,
        classes=user.classes,
        memassist=user.memassist,
        autolog=autolog,
        kernel=load.kernel,
        initrd=load.initrd,
        parameters=load.parameters,
        built_root=load.built_root,
        disks=tuple(sorted(disks, key=lambda disk: disk.device)),
        commands=tuple(user.commands),
    )


def _partitioned(guests: list[GuestSpec], share: int, notes: Notes) -> list[GuestSpec]:
    share -= share % MIB
    if share < MIN_LINUX_BYTES:
        raise InputError(
            f"partitioning leaves each guest {format_size(share)}, and Linux needs "
            f"{format_size(MIN_LINUX_BYTES)}; raise system.storage or log on fewer users"
        )
    notes.add(f"partitioning limits each guest to {format_size(share)}")
    return [replace(guest, storage_bytes=min(guest.storage_bytes, share)) for guest in guests]


def _vmrm(
    settings: SystemFile, mode: Mode, guests: list[GuestSpec], notes: Notes
) -> VmrmSpec | None:
    table = settings.vmrm
    if table.config:
        _review_vmrm_config(table.config, guests, notes)
    if table.config and not mode.ballooning:
        moves = "moves no balloon" if mode.ksm else "does not run"
        notes.add(f"VMRM {moves} in mode {mode}; use cmm1, both or balloon")
    if table.policy and mode.policy != "mom":
        notes.add(f"vmrm.policy has no effect in mode {mode}; add mom")
    if mode.policy == "mom":
        with as_input_errors():
            for warning in outline(read_program(table.policy_paths)).warnings:
                notes.add(warning)
    for guest in guests if mode.ballooning else ():
        if table.floor >= (guest.usable_bytes or guest.storage_bytes):
            notes.add("vmrm.floor is not below its size, so it never shrinks", guest.userid)
    if settings.ksm.stop_after_scans:
        notes.add("ksm.stop_after_scans applies only to a measurement; use SET KSM RUN 0")
    return vmrm_spec(table.config or "NOTIFY MEMORY *\n", table, settings.ksm, mode)


def _review_vmrm_config(path: Path, guests: list[GuestSpec], notes: Notes) -> None:
    with as_input_errors():
        config = load_config(path)
    if keywords := sorted({statement.text.split()[0] for statement in config.no_effect}):
        notes.add(f"{path.name}: accepted, with no effect here: {', '.join(keywords)}")
    if not config.notify:
        notes.add(f"{path.name} has no NOTIFY MEMORY, so VMRM will shrink no guest")
    for pattern in config.notify:
        if not any(matches(pattern, guest.userid) for guest in guests):
            notes.add(f"{path.name}: NOTIFY MEMORY {pattern} matches no user that can run")
