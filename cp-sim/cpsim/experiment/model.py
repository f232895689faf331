"""The model engine: modelled guests and clients inside `cpsim-model`, in virtual time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from cpsim.config.experiment import Experiment
from cpsim.experiment.clients import client_plans
from cpsim.experiment.testbed import Clients, Stage, Tally, Testbed
from cpsim.types import Json


class ModelTestbed(Testbed):
    # Priming lasts minutes of virtual time, and a sample costs more than a second of it.
    priming_tick_s = 5.0
    is_virtual = True

    @contextmanager
    def clients(self, stage: Stage) -> Iterator[Clients]:
        plans = client_plans(self._experiment, stage)
        for plan, site in zip(plans, _sites(self._experiment), strict=True):
            plan["site"] = site
        self.control.workload("start_groups", groups=plans)
        yield self
        self.control.workload("stop")

    @cached_property
    def _userids(self) -> list[str]:
        return self._experiment.userids

    def take(self) -> dict[str, Tally]:
        tallies = (Tally.parse(fields) for fields in self.control.workload("take")["tallies"])
        return dict(zip(self._userids, tallies, strict=True))

    def balloon_pages(self, userid: str) -> int | None:
        pages: int | None = self.control.workload("balloon", userid=userid)["pages"]
        return pages


def _sites(experiment: Experiment) -> list[Json]:
    """Each group's files. Groups with as many files of the same size share a disk."""
    sizes = [(g.workload.files, g.workload.file_size) for g in experiment.server_groups()]
    return [
        {"number": sizes.index((files, size)), "files": files, "file_bytes": size}
        for files, size in sizes
    ]
