"""An experiment's servers and their work, in words, for tables and reports."""

from cpsim.config.experiment import Experiment
from cpsim.config.servers import ServerGroup
from cpsim.config.units import format_size
from cpsim.config.workload import Workload


def is_plain_apache(experiment: Experiment) -> bool:
    workload = experiment.workload
    return not experiment.groups and workload.kind == "apache" and min(workload.load) == 1


def describe_servers(experiment: Experiment) -> str:
    return " ".join(_group(experiment, group) for group in experiment.server_groups())


def _group(experiment: Experiment, group: ServerGroup) -> str:
    count, workload, own = len(group.userids), group.workload, experiment.groups.get(group.name)
    # Partitioning is one of the modes compared, so the size is that before it.
    storage = (own or experiment.servers).storage
    text = f"{count} server{'s' * (count > 1)} of {format_size(storage)}"
    if group.swap:
        text += f" with {format_size(group.swap)} of swap"
    if own:
        text = f"Group {group.name}: {text}" + (f", in mode {own.mode}" if own.mode else "")
    text += f", running {_work(workload)}"
    if min(workload.load) < 1:
        levels = ", ".join(f"{level:.0%}" for level in workload.load)
        text += f", at {levels} of the load for {workload.load_step:g} s at a time"
    return f"{text}."


def _work(workload: Workload) -> str:
    size, period = format_size(workload.size), f"{workload.period:g} s"
    return {
        "apache": f"Apache on {workload.files} files of {format_size(workload.file_size)}",
        "memknobs": f"memknobs on {format_size(workload.min_size)} to {size} every {period}",
        "cycle": f"cycle on {size}, held for {workload.duty:.0%} of every {period}",
        "dirty": f"dirty on a file of {size} with {workload.writes:.0%} updates",
        "command": "a command",
    }[workload.kind]
