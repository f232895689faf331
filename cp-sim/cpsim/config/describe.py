"""What cpsim understood from a file, as data that is ready for JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cpbase.errors import InputError
from cpsim.config.cases import read_cases
from cpsim.config.cpuplugd import load_cpuplugd_conf
from cpsim.config.directory import Directory, Link, Minidisk, User, load_directory
from cpsim.config.directory.model import Ipl
from cpsim.config.effect import unused_settings
from cpsim.config.experiment import Experiment
from cpsim.config.kinds import kind_of
from cpsim.config.loading import load_experiment
from cpsim.config.parmfile import cmma_setting, find_parameters, load_parm_file, name_of
from cpsim.config.system import plan_system
from cpsim.passwords import without_passwords
from cpsim.spec import GuestSpec
from vmrm.config import load_config
from vmrm.ksm.conf import load_conf
from vmrm.mom.outline import EFFECTIVE_CONTROLS, outline
from vmrm.mom.reader import read_program

Description = dict[str, Any]


def describe(path: Path, overrides: Sequence[str] = ()) -> Description:
    kind = kind_of(path)
    if kind in ("experiment", "system") or (kind == "directory" and overrides):
        experiment = load_experiment(path, overrides)
        if experiment.directory:
            return {"kind": "system", **_system(experiment)}
        return {"kind": "experiment", **experiment.resolved()}
    if overrides:
        raise InputError(f"{path} has no keys to set; leave out --set")
    if kind == "policy":
        return {"kind": kind, **_policy(path)}
    if kind == "ksmtuned":
        return {"kind": kind, **_ksmtuned(path)}
    if kind == "cpuplugd":
        conf = load_cpuplugd_conf(path)
        found = {"settings": conf.values, "counters": conf.counters, "warnings": conf.warnings}
        return {"kind": kind, **found}
    if kind == "cases":
        return {"kind": kind, "cases": [case.model_dump() for case in read_cases(path)]}
    if kind == "directory":
        return {"kind": kind, **_directory(load_directory(path))}
    return {"kind": kind, **(_vmrm(path) if kind == "vmrm" else _parm_file(path))}


def _directory(directory: Directory) -> Description:
    return {
        "users": [_user(user) for user in directory.users.values()],
        "profiles": directory.profiles,
        "no_effect": directory.no_effect,
        "warnings": directory.warnings,
    }


def _user(user: User) -> Description:
    disks = [user.disks[device] for device in sorted(user.disks)]
    obstacle = user.obstacle
    return {
        "userid": user.userid,
        "storage_bytes": user.storage_bytes,
        "max_storage_bytes": user.max_storage_bytes,
        "memassist": user.memassist,
        "classes": user.classes,
        "machine": user.machine,
        "cpus": user.cpus,
        "max_cpus": user.max_cpus,
        "ipl": _ipl(user.ipl) if user.ipl else None,
        "profiles": user.profiles,
        "minidisks": [_minidisk(disk) for disk in disks if isinstance(disk, Minidisk)],
        "links": [_link(disk) for disk in disks if isinstance(disk, Link)],
        "commands": user.commands,
        "no_effect": user.no_effect,
        "can_run": obstacle is None,
        "reason": obstacle,
    }


def _ipl(ipl: Ipl) -> Description:
    parm = " ".join(without_passwords(find_parameters(ipl.parm)))
    return {
        "target": ipl.target,
        "parm": parm,
        **({"loadparm": ipl.loadparm} if ipl.loadparm else {}),
    }


def _minidisk(disk: Minidisk) -> Description:
    return {
        "device": f"{disk.device:04X}",
        "volume": disk.volume,
        "offset_bytes": disk.offset_bytes,
        "size_bytes": disk.size_bytes,
        "medium": disk.medium,
        "mode": disk.mode.access,
        "lock": disk.mode.lock,
        "cached": disk.cached,
    }


def _link(link: Link) -> Description:
    return {
        "device": f"{link.device:04X}",
        "owner": link.owner,
        "owner_device": f"{link.owner_device:04X}",
        "mode": link.mode.access,
        "lock": link.mode.lock,
    }


def _system(experiment: Experiment) -> Description:
    plan = plan_system(experiment.with_dilation(1))  # Times are shown as they were written.
    assert plan.directory
    spec = plan.spec
    vmrm = spec.vmrm and {
        "config": str(experiment.vmrm.config or "NOTIFY MEMORY *"),
        "floor_bytes": spec.vmrm.floor_bytes,
        "interval_s": spec.vmrm.interval_s,
        "policy": spec.vmrm.policy_paths,
    }
    return {
        "mode": experiment.run.mode.name,
        "system": {
            "storage": spec.storage_bytes,
            "xstor": spec.xstor_bytes,
            "paging": spec.paging_bytes,
            "mdc": spec.mdc,
            "essa": spec.essa,
            "discard": spec.discard,
        },
        "devices": asdict(spec.devices),
        "vmrm": vmrm,
        **_directory(plan.directory),
        "guests": [_guest(guest) for guest in spec.guests],
        "groups": [
            {"name": group.name, "userids": group.userids, "workload": group.workload.kind}
            for group in plan.loaded
        ],
        "notes": plan.notes + unused_settings([experiment], "live"),
    }


def _guest(guest: GuestSpec) -> Description:
    return {
        "userid": guest.userid,
        "logon": guest.autolog,
        "kernel": f"on {guest.ipl.device:04X}" if guest.ipl else str(guest.kernel or "built"),
        "initrd": guest.initrd and str(guest.initrd),
        "root": "built" if guest.built_root else "own",
        "parameters": without_passwords(guest.parameters),
        "disks": [
            {
                **asdict(disk),
                "device": f"{disk.device:04X}",
                "path": str(disk.path),
                "backing": [str(layer.path) for layer in disk.backing],
            }
            for disk in guest.disks
        ],
    }


def _vmrm(path: Path) -> Description:
    config = load_config(path)
    return {
        "notify_memory": list(config.notify),
        "message_user": config.message_user,
        "no_effect": list(config.no_effect),
    }


def _parm_file(path: Path) -> Description:
    parm_file = load_parm_file(path)
    parameters = without_passwords(parm_file.parameters)
    return {
        "parameters": parameters,
        "values": {name_of(text): text.partition("=")[2] for text in parameters if "=" in text},
        "cmma": cmma_setting(parameters) is not False,
        "warnings": list(parm_file.warnings),
    }


def _policy(path: Path) -> Description:
    program = read_program([path])
    found = outline(program)
    return {
        "files": [file.name for file in program.files],
        "sha256": program.sha256,
        "constants": found.constants,
        "functions": found.functions,
        "controls": [name for name in found.controls if name in EFFECTIVE_CONTROLS],
        "no_effect": [name for name in found.controls if name not in EFFECTIVE_CONTROLS],
        "warnings": found.warnings,
    }


def _ksmtuned(path: Path) -> Description:
    conf = load_conf(path)
    return {
        "settings": conf.values(),
        "no_effect": list(conf.no_effect),
        "warnings": list(conf.warnings),
    }
