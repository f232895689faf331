"""The system with another number of guests, or a slice of it that is quick to model.

A slice has a fraction of the storage, of the paging space, of the disks' paths and of each group.
A fraction of a guest is a whole one with that fraction of the data and of the requests.
"""

import math
from collections import Counter
from dataclasses import dataclass

from cpbase.units import GIB, MIB, PAGE_BYTES
from cpsim.config.experiment import Experiment
from cpsim.config.modes import Mode
from cpsim.config.servers import MOST_SERVERS, Group

# A system is modelled whole up to this size, and in slices of about this size beyond it.
SLICE_STORAGE = 4 * GIB
SLICE_GUESTS = 128
# Of a guest's Linux, which does not shrink with its data: what stays resident, and all of it.
BUSY_KERNEL_BYTES, KERNEL_BYTES = 6 * MIB, 24 * MIB
# The run of a point, unless the experiment says otherwise.
MEASURE_S, SETTLE_S = 30.0, 180.0


@dataclass(frozen=True)
class Part:
    """Guests of one group and one size."""

    group: str
    table: Group
    count: int


@dataclass(frozen=True)
class Slice:
    experiment: Experiment
    # How many such slices make the system.
    times: float
    # By the names of the slice's groups: what each stands for, and the factor of its guests' size.
    parts: dict[str, tuple[Part, float]]


def parts_of(experiment: Experiment, grown: str = "", count: int = 0) -> list[Part]:
    """With `grown`, that group has `count` guests, of its sizes in their present proportions."""
    parts = []
    for group in experiment.server_groups():
        sizes = Counter((m.storage, m.cpus) for m in group.machines.values())
        so_far = 0
        for (storage, cpus), present in sizes.most_common():
            wanted, ratio = present, count / len(group.machines)
            if group.name == grown:
                wanted = round((so_far + present) * ratio) - round(so_far * ratio)
            so_far += present
            table = group.table.model_copy(update={"storage": storage, "cpus": cpus, "users": None})
            parts += [Part(group.name, table, wanted)] * (wanted > 0)
    return parts


def slice_of(experiment: Experiment, parts: list[Part], mode: Mode) -> Slice:
    system, disks = experiment.system, experiment.disks
    guests, paths = sum(part.count for part in parts), disks.paging_volumes * disks.overlap
    wanted = max(1, system.storage / SLICE_STORAGE, guests / SLICE_GUESTS)
    # Paging must keep its exact share of the paths, since it is what usually runs out.
    times = paths / math.ceil(paths / wanted) if wanted >= 2 else 1
    groups, stands_for = {}, {}
    for number, part in enumerate(parts):
        count = min(max(1, round(part.count / times)), MOST_SERVERS // len(parts))
        factor = part.count / times / count
        groups[str(number)] = _resized(part.table, factor, experiment.least_storage("model"), count)
        stands_for[str(number)] = part, factor
    more_kernels = sum(group.count for group in groups.values()) - guests / times
    sizes = {
        "storage": system.storage / times + more_kernels * BUSY_KERNEL_BYTES,
        "xstor": system.xstor / times,
        "paging": max(0, system.paging / times + more_kernels * (KERNEL_BYTES - BUSY_KERNEL_BYTES)),
    }
    overlap = math.gcd(disks.overlap, round(paths / times))
    volumes = {
        key: max(1, round(getattr(disks, key) * disks.overlap / times / overlap))
        for key in ("paging_volumes", "user_volumes")
    }
    model = experiment.model
    machine = {
        "processors": math.ceil(model.processors / times) + (times > 1),
        "clients": math.ceil(model.clients / times),
    }
    run = experiment.run.with_defaults(measure=MEASURE_S, settle=SETTLE_S)
    sliced = experiment.model_copy(
        update={
            "system": system.model_copy(update={k: _whole_pages(n) for k, n in sizes.items()}),
            "disks": disks.model_copy(update=volumes | {"overlap": overlap}),
            "model": model.model_copy(update=machine),
            "run": run.model_copy(update={"mode": mode}),
            "vmrm": experiment.vmrm.model_copy(update={"config": None}),
            "groups": groups,
            "directory": None,
            "users": {},
            "volumes": {},
            "ipl": {},
            "assumed": {},
        }
    )
    return Slice(sliced, times, stands_for)


def in_ample_storage(experiment: Experiment) -> Slice:
    """Its guests as they are, with nothing to wait for but their own disks."""
    whole = slice_of(experiment, parts_of(experiment), Mode.parse("none"))
    sliced = whole.experiment
    groups = {name: group.model_copy(update={"count": 1}) for name, group in sliced.groups.items()}
    storage = 2 * sum(group.storage for group in groups.values()) + sliced.model.clients * GIB
    processors = sum(group.cpus for group in groups.values()) + sliced.model.clients + 1
    changes = {
        "groups": groups,
        "system": sliced.system.model_copy(update={"storage": storage}),
        "model": sliced.model.model_copy(update={"processors": processors}),
    }
    return Slice(sliced.model_copy(update=changes), whole.times, whole.parts)


def _whole_pages(size: float) -> int:
    return int(size) // PAGE_BYTES * PAGE_BYTES


def _resized(table: Group, factor: float, least_storage: int, count: int) -> Group:
    changes: dict[str, object] = {"count": count}
    if factor != 1:
        storage = KERNEL_BYTES + factor * (table.storage - KERNEL_BYTES)
        workload = table.workload.model_copy(update=table.workload.work.resized(factor))
        least = max(least_storage, workload.work.stated_bytes + KERNEL_BYTES)
        changes["storage"] = math.ceil(max(least, storage) / MIB) * MIB
        changes["swap"] = table.swap and math.ceil(table.swap * factor / MIB) * MIB
        changes["workload"] = workload
    return table.model_copy(update=changes)
