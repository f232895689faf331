"""An experiment's servers and their work, in words, for tables and reports."""

from cpbase.units import format_size
from cpsim.config.experiment import Experiment
from cpsim.config.servers import ServerGroup


def is_plain_apache(experiment: Experiment) -> bool:
    workload = experiment.workload
    is_plain = not (experiment.groups or experiment.directory)
    return is_plain and workload.work.has_web_disk and min(workload.load) == 1


def describe_servers(experiment: Experiment) -> str:
    return " ".join(_group(experiment, group) for group in experiment.server_groups())


def _group(experiment: Experiment, group: ServerGroup) -> str:
    count, workload, own = len(group.userids), group.workload, experiment.groups.get(group.name)
    # Partitioning is one of the modes compared, so these are the sizes before it.
    sizes = sorted({machine.storage for machine in group.machines.values()})
    span = " to ".join(map(format_size, sizes[:1] + sizes[1:][-1:]))
    text = f"{count} server{'s' * (count > 1)} of {span}"
    if swaps := {group.swap_of(userid) for userid in group.machines} - {0}:
        text += f" with {format_size(*swaps)} of swap" if len(swaps) == 1 else " with swap"
    if own:
        text = f"Group {group.name}: {text}" + (f", in mode {own.mode}" if own.mode else "")
    text += f", running {workload.work.in_words()}"
    if min(workload.load) < 1:
        levels = ", ".join(f"{level:.0%}" for level in workload.load)
        text += f", at {levels} of the load for {workload.load_step:g} s at a time"
    return f"{text}."
