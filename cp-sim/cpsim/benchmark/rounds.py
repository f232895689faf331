"""A round: a short spell of load on some servers, and the processor time that it took."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

from cpbase.errors import RunError
from cpsim import host
from cpsim.benchmark.plan import Plan, changed, flat_out
from cpsim.config.experiment import Experiment
from cpsim.experiment.clients import LoadGenerator, generate_load
from cpsim.experiment.testbed import Stage, Tally
from cpsim.experiment.webdisk import file_checksums
from cpsim.results.intervals import mean_of
from cpsim.system import RunningSystem
from cpsim.types import Json

POLL_S = 0.01

# A round that repeated the last one's requests would find their files still resident.
_seeds = itertools.count(1 << 32)


@dataclass(frozen=True)
class Round:
    requests: int
    seconds: float
    cpu_s: float
    load_generator_s: float
    host_s: float

    @classmethod
    def total(cls, rounds: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, rounds), strict=True)))

    @property
    def cpu_ms(self) -> float:
        """For each request."""
        return 1000 * self.cpu_s / self.requests


@dataclass(frozen=True)
class Subject:
    """Servers to load, and the processes that pay for it."""

    name: str
    plan: Plan
    addresses: Mapping[str, Path | str]
    pids: Sequence[int]
    # What a new process calls to get to where those addresses are.
    join_network: Callable[[], None] | None = None

    @classmethod
    def of_system(cls, name: str, plan: Plan, running: RunningSystem) -> Self:
        sockets = {userid: running.http_socket(userid) for userid in running.guests}
        return cls(name, plan, sockets, host.family(running.cp_pid))

    def fetch_each(self, experiment: Experiment, files: int) -> None:
        """Requests each of the first `files` from every server once, and checks the bodies."""
        with self._load(flat_out(experiment), files, "prime") as load:
            while not all(tally.finished for tally in self._take(load)):
                time.sleep(POLL_S)

    def round(self, experiment: Experiment, files: int, seconds: float) -> Round:
        reseeded = changed(experiment, run={"seed": next(_seeds)})
        with self._load(reseeded, files, "load") as load:
            # Within one think time every client has connected.
            time.sleep(self.plan.effort.warm_up_s + experiment.workload.think)
            self._take(load)
            before, requests = self._read(load), 0
            while not requests:  # Only a very slow host needs a second pass.
                time.sleep(seconds)
                requests = sum(tally.transactions for tally in self._take(load))
            after = self._read(load)
        return Round(requests, *(end - start for start, end in zip(before, after, strict=True)))

    def _load(
        self, experiment: Experiment, files: int, stage: Stage
    ) -> AbstractContextManager[LoadGenerator]:
        program, checksums = self.plan.products.load, file_checksums(experiment.workload)[:files]
        return generate_load(
            program, experiment, self.addresses, lambda _: checksums, stage, self.join_network
        )

    def _take(self, load: LoadGenerator) -> Iterable[Tally]:
        tallies = load.take()
        for userid, tally in tallies.items():
            if tally.errors or tally.bad_bodies:
                fault = "a body had the wrong checksum" if tally.bad_bodies else tally.failing
                raise RunError(f"{self.name}, {userid}: {fault or 'a request failed'}")
        return tallies.values()

    def _read(self, load: LoadGenerator) -> tuple[float, ...]:
        """The clocks of a `Round`, in its order."""
        own, generator = host.cpu_s(self.pids), host.cpu_s([load.pid])
        return time.monotonic(), own, generator, host.processor_seconds()[0]


def describe(rounds: Sequence[Round]) -> Json:
    """Times are for each request."""
    total = Round.total(rounds)
    each_ms = [each.cpu_ms for each in rounds]
    margin = mean_of(each_ms).margin
    return {
        "cpu_ms": round(total.cpu_ms, 3),
        "cpu_ms_ci95": margin and round(margin, 3),
        "load_generator_ms": round(1000 * total.load_generator_s / total.requests, 3),
        "whole_host_ms": round(1000 * total.host_s / total.requests, 3),
        "requests": total.requests,
        "requests_per_s": round(total.requests / total.seconds, 1),
        "rounds_cpu_ms": [round(ms, 3) for ms in each_ms],
    }


def ratio(ours: Sequence[Round], theirs: Sequence[Round]) -> float:
    return Round.total(ours).cpu_ms / Round.total(theirs).cpu_ms


def ratio_margin(ours: Sequence[Round], theirs: Sequence[Round]) -> float | None:
    """From rounds that ran side by side, so that a drift which hit both cancels."""
    return mean_of([a.cpu_ms / b.cpu_ms for a, b in zip(ours, theirs, strict=True)]).margin
