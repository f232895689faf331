"""The keys of an experiment that the lab's form offers. It takes any other as text."""

from typing import NamedTuple

from cpsim.config.experiment import Experiment
from cpsim.config.prose import setting_of
from cpsim.types import Json


class Control(NamedTuple):
    key: str
    label: str
    help: str
    choices: tuple[str, ...] = ()


# fmt: off
CONTROLS = {
    "The machine": (
        Control("system.storage", "Real storage", "The memory that CP has to share out."),
        Control("system.xstor", "Xstor", "Where CP saves pages before it uses its paging disks."),
        Control("system.mdc", "Minidisk cache", "Whether CP keeps copies of what guests read.",
                ("true", "false")),
        Control("disks.io_time", "Time for an I/O", "12 ms is a disk that spins, 0.4 ms flash."),
        Control("servers.count", "Guests", "How many share the machine."),
        Control("servers.storage", "Memory of a guest", "What each believes that it has."),
    ),
    "The load": (
        Control("workload.kind", "Program",
                "apache sends files. cycle fills memory and frees it, memknobs keeps rewriting "
                "it, dirty changes a file, and postgres is a database.",
                ("apache", "cycle", "memknobs", "dirty", "postgres", "idle")),
        Control("workload.files", "Files", "How many different files Apache sends."),
        Control("workload.size", "Data", "How much the other programs work on, in each guest."),
        Control("workload.connections", "Clients of a guest", "More clients ask more often."),
        Control("workload.think", "Think time", "0 makes the clients ask as fast as they can."),
        Control("run.seed", "Seed", "Another seed makes other random choices."),
    ),
    "VMRM": (
        Control("vmrm.floor", "Floor", "No guest is asked to become smaller than this."),
        Control("vmrm.interval", "Interval", "How long VMRM waits between two decisions."),
        Control("vmrm.overask", "Greed", "0 asks for what CP needs. 4 asks for far too much."),
    ),
}
# fmt: on


def controls_for(experiment: Experiment) -> list[Json]:
    return [
        control._asdict() | {"group": group, "value": setting_of(experiment, control.key)[1]}
        for group, controls in CONTROLS.items()
        for control in controls
    ]
