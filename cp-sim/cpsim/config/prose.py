"""An experiment's servers and their work, in words, for tables and reports."""

from typing import get_args

from cpbase.units import GIB, MIB, format_size
from cpsim.config.experiment import Experiment
from cpsim.config.servers import ServerGroup
from cpsim.config.values import STRETCHES, Size, Table


def is_plain_apache(experiment: Experiment) -> bool:
    workload = experiment.workload
    is_plain = not (experiment.groups or experiment.directory)
    return is_plain and workload.work.has_web_disk and min(workload.load) == 1


def size_in_words(size_bytes: int) -> str:
    if size_bytes and size_bytes % GIB == 0:
        return f"{size_bytes // GIB} GiB"
    return f"{size_bytes / MIB:.10g} MiB" if size_bytes >= MIB else format_size(size_bytes)


def setting_of(experiment: Experiment, key: str) -> tuple[object, str]:
    """The value of `TABLE.KEY`, with sizes in MiB, and as one writes it. Raises `KeyError`."""
    table_name, _, name = key.partition(".")
    if not isinstance(table := dict(experiment)[table_name], Table):
        raise KeyError(key)
    value, marks = dict(table)[name], type(table).model_fields[name].metadata
    if get_args(Size)[1] in marks:
        return value / MIB, size_in_words(value)
    if STRETCHES in marks:
        return value, f"{1000 * value:g} ms" if 0 < value < 1 else f"{value:g} s"
    return value, f"{value:g}" if isinstance(value, float) else str(value).lower()


def describe_system(experiment: Experiment) -> str:
    """For a newcomer."""
    system, servers, workload = experiment.system, experiment.servers, experiment.workload
    machine = f"The machine has {size_in_words(system.storage)} of real storage"
    machine += f" and {size_in_words(system.xstor)} of xstor." if system.xstor else "."
    if not is_plain_apache(experiment):
        return f"{machine} {describe_servers(experiment)}"
    each, files = size_in_words(servers.storage), size_in_words(workload.files * workload.file_size)
    if servers.count == 1:
        return f"{machine} Its one guest has {each}, and runs Apache with {files} of files."
    return (
        f"{machine} Its {servers.count} guests believe that they have {each} each, or "
        f"{size_in_words(servers.count * servers.storage)} in all. Each runs Apache, and sends its "
        f"clients the same {files} of files."
    )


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
