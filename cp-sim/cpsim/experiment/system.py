"""The system that an experiment describes."""

from dataclasses import replace

from cpsim.config import hardware
from cpsim.config.experiment import Experiment
from cpsim.config.units import format_size
from cpsim.errors import InputError
from cpsim.experiment.webdisk import check_room, ensure_web_disk
from cpsim.system.checks import check_system
from cpsim.system.modelled import WEB_DEVICE
from cpsim.system.spec import MIN_LINUX_BYTES, DiskSpec, GuestSpec, ModelSpec, SystemSpec, VmrmSpec

# Apache stops accepting connections when all its threads are busy.
SPARE_THREADS = 4


def check_experiment(experiment: Experiment) -> None:
    """Raises `InputError` if this machine cannot run the experiment. Builds nothing."""
    _check_server_size(experiment)
    check_system(_describe(experiment, disks=()))
    check_room(experiment.workload)


def system_spec(experiment: Experiment) -> SystemSpec:
    """The system for `experiment.run.mode`. Builds the web disk if the cache lacks it."""
    check_experiment(experiment)
    web = ensure_web_disk(experiment.workload)
    spec = _describe(experiment, disks=(DiskSpec(WEB_DEVICE, web.image),))
    return replace(spec, saved_systems=experiment.run.saved_system)


def modelled_spec(experiment: Experiment, lockstep: bool) -> SystemSpec:
    """The same system for the model engine."""
    _check_server_size(experiment)
    model, workload = experiment.model, experiment.workload
    spec = ModelSpec(model.machine, model.processors, lockstep, workload.files, workload.file_size)
    return replace(_describe(experiment, disks=()), model=spec)


def _describe(experiment: Experiment, disks: tuple[DiskSpec, ...]) -> SystemSpec:
    mode = experiment.run.mode
    parameters = (
        *mode.kernel_parameters,
        f"cpsim.web={WEB_DEVICE:04x}",
        f"cpsim.apache={experiment.workload.delivery}",
        f"cpsim.threads={experiment.workload.connections + SPARE_THREADS}",
    )
    guests = [
        GuestSpec(
            userid,
            experiment.server_storage(),
            cpus=experiment.servers.cpus,
            parameters=parameters,
            disks=disks,
        )
        for userid in experiment.servers.userids
    ]
    settings = experiment.vmrm
    vmrm = VmrmSpec("NOTIFY MEMORY LINUX*\n", settings.floor, settings.interval, settings.overask)
    vmrm = replace(vmrm, dilation=experiment.run.dilation)
    return hardware.system_spec(
        experiment.system,
        experiment.disks,
        guests,
        vmrm if mode.cmm1 else None,
        experiment.run.seed,
    )


def _check_server_size(experiment: Experiment) -> None:
    least, servers = format_size(MIN_LINUX_BYTES), experiment.servers
    if servers.storage < MIN_LINUX_BYTES:
        raise InputError(
            f"servers.storage = {format_size(servers.storage)} is too small to boot Linux; "
            f"give each server at least {least}"
        )
    if experiment.server_storage() < MIN_LINUX_BYTES:
        fitting = experiment.system.storage // MIN_LINUX_BYTES
        fewer = f"lower servers.count to {fitting}, or " if fitting else ""
        raise InputError(
            f"mode partition leaves each of {servers.count} servers "
            f"{format_size(experiment.server_storage())}, and Linux needs {least} to boot; {fewer}"
            f"raise system.storage to {format_size(servers.count * MIN_LINUX_BYTES)}"
        )
