"""The system that an experiment describes."""

from dataclasses import replace

from cpsim.config import hardware
from cpsim.config.experiment import Experiment
from cpsim.config.management import vmrm_spec
from cpsim.config.servers import ServerGroup
from cpsim.config.units import format_size
from cpsim.errors import InputError
from cpsim.experiment.equipment import startup, temporary_disks
from cpsim.experiment.webdisk import check_room, ensure_web_disk
from cpsim.system.checks import check_system
from cpsim.system.modelled import WEB_DEVICE
from cpsim.system.spec import MIN_LINUX_BYTES, DiskSpec, GuestSpec, ModelSpec, SystemSpec, VmrmSpec

# Apache stops accepting connections when all its threads are busy.
SPARE_THREADS = 4


def check_experiment(experiment: Experiment) -> None:
    """Raises `InputError` if this machine cannot run the experiment. Builds nothing."""
    _check_server_size(experiment)
    check_system(_describe(experiment, web_disks=False))
    for group in experiment.server_groups():
        if group.workload.kind == "apache":
            check_room(group.workload)


def system_spec(experiment: Experiment) -> SystemSpec:
    """The system for `experiment.run.mode`. Builds the web disks that the cache lacks."""
    check_experiment(experiment)
    spec = _describe(experiment, web_disks=True)
    return replace(spec, saved_systems=experiment.run.saved_system)


def modelled_spec(experiment: Experiment, lockstep: bool) -> SystemSpec:
    """The same system for the model engine."""
    _check_server_size(experiment)
    _check_no_scripts(experiment)
    model, workload = experiment.model, experiment.workload
    spec = ModelSpec(model.machine, model.processors, lockstep, workload.files, workload.file_size)
    return replace(_describe(experiment, web_disks=False), model=spec)


def _describe(experiment: Experiment, web_disks: bool) -> SystemSpec:
    groups, seed = experiment.server_groups(), experiment.run.seed
    guests = [guest for group in groups for guest in _guests(group, seed, web_disks)]
    return hardware.system_spec(
        experiment.system, experiment.disks, guests, vmrm_of(experiment), seed
    )


def _guests(group: ServerGroup, seed: int, web_disks: bool) -> list[GuestSpec]:
    workload, parameters = group.workload, (*group.mode.kernel_parameters, "printk.time=1")
    disks: tuple[DiskSpec, ...] = ()
    if workload.kind == "apache":
        parameters += (
            f"cpsim.web={WEB_DEVICE:04x}",
            f"cpsim.apache={workload.delivery}",
            f"cpsim.threads={workload.connections + SPARE_THREADS}",
        )
        disks = (DiskSpec(WEB_DEVICE, ensure_web_disk(workload).image),) if web_disks else ()
    alike = GuestSpec(
        "",
        group.storage,
        cpus=group.cpus,
        parameters=parameters,
        disks=disks,
        temporary_disks=temporary_disks(group),
        balloon=group.mode.balloon_device,
    )
    return [replace(alike, userid=u, startup=startup(group, u, seed)) for u in group.userids]


def vmrm_of(experiment: Experiment) -> VmrmSpec | None:
    modes = {userid: group.mode for group in experiment.server_groups() for userid in group.userids}
    run = experiment.run
    vmrm = vmrm_spec("NOTIFY MEMORY LINUX*\n", experiment.vmrm, experiment.ksm, run.mode, modes)
    return vmrm and replace(vmrm, dilation=run.dilation)


def _check_no_scripts(experiment: Experiment) -> None:
    for group in experiment.server_groups():
        if group.workload.kind == "command":
            raise InputError('a workload of kind "command" needs real guests; use --engine live')
        if group.workload.setup.strip():
            key = f"groups.{group.name}.workload.setup" if experiment.groups else "workload.setup"
            raise InputError(
                f"{key} is a script, which needs real guests; use --engine live, or model the "
                f"servers without it by --set {key}="
            )


def _check_server_size(experiment: Experiment) -> None:
    least, servers = format_size(MIN_LINUX_BYTES), experiment.servers
    if servers.storage < MIN_LINUX_BYTES:
        raise InputError(
            f"servers.storage = {format_size(servers.storage)} is too small to boot Linux; "
            f"give each server at least {least}"
        )
    if experiment.server_storage() < MIN_LINUX_BYTES:
        fitting, count = experiment.system.storage // MIN_LINUX_BYTES, len(experiment.userids)
        what = "the groups' counts" if experiment.groups else "servers.count"
        fewer = f"lower {what} to {fitting}, or " if fitting else ""
        raise InputError(
            f"mode partition leaves each of {count} servers "
            f"{format_size(experiment.server_storage())}, and Linux needs {least} to boot; {fewer}"
            f"raise system.storage to {format_size(count * MIN_LINUX_BYTES)}"
        )
