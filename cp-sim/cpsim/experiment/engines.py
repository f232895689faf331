"""Checks, prepares and starts a plan on either engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cpsim import system
from cpsim.build import ensure_model, ensure_products
from cpsim.build.cache import file_digest
from cpsim.config.experiment import Experiment
from cpsim.config.system import SystemPlan, plan_system
from cpsim.config.workload import Workload
from cpsim.experiment.live import LiveTestbed
from cpsim.experiment.model import ModelTestbed
from cpsim.experiment.testbed import Testbed
from cpsim.experiment.webdisk import check_room, ensure_web_disk
from cpsim.image.stock import stock_versions, with_stock_disks
from cpsim.spec import SystemSpec
from cpsim.system.checks import check_system
from cpsim.system.manifest import GuestKind
from cpsim.types import EngineName, Progress


def checked(
    experiment: Experiment, engine: EngineName = "live", measured: bool = True
) -> SystemPlan:
    """Raises `InputError` if this machine cannot run the experiment. Makes nothing."""
    plan = plan_system(experiment, engine, measured)
    check_system(plan.spec)
    for workload in _web_workloads(plan):
        check_room(workload)
    return plan


def prepared(plan: SystemPlan) -> SystemSpec:
    """Makes the disks that the system lacks."""
    for workload in _web_workloads(plan):
        ensure_web_disk(workload)
    if plan.blank_minidisks and not plan.spec.copies_disks:
        plan.blank_minidisks.create()
    return plan.spec if plan.spec.model else with_stock_disks(plan.spec)


def testbed_of(experiment: Experiment, running: system.RunningSystem) -> Testbed:
    is_modelled = GuestKind.MODELLED in running.guests.values()
    return (ModelTestbed if is_modelled else LiveTestbed)(experiment, running)


@contextmanager
def started(plan: SystemPlan, logs: Path | None, progress: Progress) -> Iterator[Testbed]:
    """For a measurement."""
    spec = prepared(plan)
    with system.start(spec, log_directory=logs, progress=progress, vmrm_waits=True) as running:
        testbed = testbed_of(plan.timed, running)
        with testbed.following_memory():
            yield testbed


def versions(plan: SystemPlan) -> dict[str, str]:
    """Of the software that runs the system, with the user's own kernels and initrds."""
    if plan.engine == "model":
        return ensure_model()[1]
    own = {
        p: kind
        for g in plan.spec.guests
        for kind, p in (("kernel", g.kernel), ("initrd", g.initrd))
        if p
    }
    digests = {f"own {kind} {path.name}": file_digest(path) for path, kind in own.items()}
    return ensure_products().versions | stock_versions(plan.spec) | digests


def _web_workloads(plan: SystemPlan) -> list[Workload]:
    groups = [] if plan.spec.model else plan.loaded
    return [group.workload for group in groups if group.workload.work.has_web_disk]
