"""The model engine: modelled guests and clients inside `cpsim-model`, in virtual time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from cpsim import system
from cpsim.build import ensure_model
from cpsim.config.experiment import Experiment
from cpsim.experiment.clients import client_plans
from cpsim.experiment.testbed import Clients, Stage, Tally
from cpsim.types import Json


class ModelTestbed:
    # Priming lasts minutes of virtual time, and a sample costs more than a second of it.
    priming_tick_s = 5.0
    is_virtual = True

    def __init__(self, experiment: Experiment, running: system.RunningSystem) -> None:
        self._experiment = experiment
        self.control = running.control
        self.decisions_log = running.decisions_log

    @property
    def versions(self) -> dict[str, str]:
        return ensure_model()[1]

    def following_memory(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def clients(self, stage: Stage) -> Iterator[Clients]:
        plans = client_plans(self._experiment, stage)
        for plan, site in zip(plans, _sites(self._experiment), strict=True):
            plan["site"] = site
        self.control.workload("start_groups", groups=plans)
        yield self
        self.control.workload("stop")

    def take(self) -> dict[str, Tally]:
        tallies = (Tally.parse(fields) for fields in self.control.workload("take")["tallies"])
        return dict(zip(self._experiment.userids, tallies, strict=True))

    def answers(self, userid: str) -> bool:
        return True

    def kernel_complaint(self, userid: str) -> str | None:
        return None

    def balloon_pages(self, userid: str) -> int | None:
        pages: int | None = self.control.workload("balloon", userid=userid)["pages"]
        return pages

    def host_storage_bytes(self) -> int | None:
        return None

    def watch_host(self) -> Callable[[], None]:
        """The host has no part in a modelled result."""
        return lambda: None


def _sites(experiment: Experiment) -> list[Json]:
    """Each group's files. Groups with as many files of the same size share a disk."""
    sizes = [(g.workload.files, g.workload.file_size) for g in experiment.server_groups()]
    return [
        {"number": sizes.index((files, size)), "files": files, "file_bytes": size}
        for files, size in sizes
    ]
