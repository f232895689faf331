"""Finds the settings of an experiment that none of its runs will use."""

from collections.abc import Iterator, Sequence

from cpsim.build.products import replaced_guest_parts
from cpsim.config.experiment import Experiment, Model
from cpsim.config.installation import BUSYBOX
from cpsim.config.management import Ksm, Vmrm
from cpsim.config.values import Table
from cpsim.config.workload import KINDS, Workload
from cpsim.types import EngineName


def unused_settings(experiments: Sequence[Experiment], engine: EngineName) -> list[str]:
    """A sentence for each. A key that has its default value is no setting."""
    modes = [group.mode for each in experiments for group in each.server_groups()]
    found: list[str] = []
    for experiment in experiments:
        found += _of_workloads(experiment)
        found += _on_the_model(experiment) if engine == "model" else _on_real_guests(experiment)
        vmrm = _changed(experiment.vmrm, Vmrm())
        if not any(mode.policy == "mom" for mode in modes):
            found += _unused("vmrm", vmrm & {"policy", "history", "interface"}, "without mode mom")
        if not any(mode.balloon and mode.policy == "classic" for mode in modes):
            found += _unused("vmrm", vmrm & {"overask"}, "without VMRM's classic policy")
        if not any(mode.balloon for mode in modes):
            found += _unused("vmrm", vmrm & {"floor", "config"}, "in a mode without balloons")
        if not any(mode.ksm for mode in modes):
            ksm = _changed(experiment.ksm, Ksm()) - {"conf_sha256"}
            found += _unused("ksm", ksm, "without mode ksm")
        if experiment.cpuplugd.conf and not any(mode.cpuplugd for mode in modes):
            found += _unused("cpuplugd", {"conf"}, "without mode cpuplugd")
        if experiment.system.ignores_xstor:
            found += _unused("system", {"xstor"}, "at level 7, which has none")
        if experiment.assumed:
            found.append("[assumed] has an effect only in `cpsim capacity`")
        groups = experiment.server_groups()
        if any(g.table.swap_on_vdisk and not any(map(g.swap_of, g.machines)) for g in groups):
            found += _unused("servers", {"swap_on_vdisk"}, "without a swap disk")
        if experiment.system.mdc_arbiter and not any(each.system.mdc for each in experiments):
            found += _unused("system", {"mdc_arbiter"}, "with system.mdc off")
        if not any(each.system.disk_delay for each in experiments):
            disks = experiment.disks
            timing = _changed(disks, type(disks)().scaled_to(experiment.system)) - {"block"}
            found += _unused("disks", timing, "with system.disk_delay off")
    return list(dict.fromkeys(found))


def _on_the_model(experiment: Experiment) -> list[str]:
    names, groups = replaced_guest_parts(), experiment.server_groups()
    if experiment.system.accelerator != "tcg":
        names.append("system.accelerator")
    if any(group.workload.delivery != "sendfile" for group in groups):
        names.append("workload.delivery")
    tables = (
        *(group.table for group in groups),
        *experiment.ipl.values(),
        *experiment.users.values(),
    )
    if any(table.kernel or table.initrd for table in tables):
        names.append("kernels and initrds")
    if any(group.table.image != BUSYBOX for group in groups):
        names.append("images")
    if any(table.network for table in tables):
        names.append("networks")
    return [f"the model ignores {name}; use --engine live" for name in names]


def _on_real_guests(experiment: Experiment) -> Iterator[str]:
    for key in sorted(_changed(experiment.model, Model().scaled_to(experiment.system))):
        yield f"model.{key} has an effect only with --engine model"
    if experiment.directory and "saved_system" in experiment.run.model_fields_set:
        yield "run.saved_system has no effect on a directory, whose guests each boot"


def _of_workloads(experiment: Experiment) -> Iterator[str]:
    kinds = {group.workload.kind for group in experiment.server_groups()}
    tables = [("workload", experiment.workload, Workload(), kinds)]
    for name, group in experiment.groups.items():
        own = group.workload
        tables.append((f"groups.{name}.workload", own, experiment.workload, {own.kind}))
    particular = frozenset[str]().union(*(kind.keys for kind in KINDS.values()))
    for table, workload, inherited, used_by in tables:
        unused = particular.difference(*(KINDS[kind].keys for kind in used_by))
        where = f"on kind {' or '.join(sorted(used_by))}"
        yield from _unused(table, _changed(workload, inherited) & unused, where)


def _changed(table: Table, usual: Table) -> set[str]:
    return {key for key, value in usual if getattr(table, key) != value}


def _unused(table: str, keys: set[str], where: str) -> list[str]:
    return [f"{table}.{key} has no effect {where}" for key in sorted(keys)]
