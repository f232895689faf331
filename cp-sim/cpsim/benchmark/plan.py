"""What the benchmark measures, on what, and for how long."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cpsim.build import Products
from cpsim.config.experiment import Experiment
from cpsim.types import Progress


class Target(NamedTuple):
    """Lower is better."""

    required: float
    goal: float


TARGETS = {
    "tuned_cpu_ratio": Target(0.5, 0.25),
    "system_cpu_ratio": Target(0.3, 0.15),
    "compute_cpu_ratio": Target(0.6, 0.35),
    "distribution_boot_ratio": Target(0.5, 0.25),
    "full_size_cpu_ratio": Target(0.18, 0.1),
    "one_guest_cpu_ratio": Target(0.1, 0.05),
    "start_ratio": Target(0.12, 0.05),
    "overhead_mib": Target(20, 10),
    "idle_cores": Target(0.03, 0.01),
    "cmma_cost": Target(0.05, 0.017),
}
# Programs that cpsim was not tuned on, which are measured only when asked for.
UNTUNED = dict.fromkeys(("pgbench_cpu_ratio", "perl_cpu_ratio", "bzip2_cpu_ratio"), Target(1, 0.5))
FIGURES = TARGETS | UNTUNED
# Far more than the host's processor caches hold.
MOST_CACHED_FILES = 256


@dataclass(frozen=True)
class Effort:
    """The host's speed drifts within seconds, so rounds are many and short."""

    boots: int = 12
    pairs_per_boot: int = 4
    pair_s: float = 0.5
    baseline_every_pairs: int = 4
    baseline_s: float = 1.0
    warm_up_s: float = 0.15
    settle_s: float = 30.0
    full_size_rounds: int = 5
    full_size_s: float = 8.0
    paced_baseline_s: float = 4.0
    idle_s: float = 10.0
    program_rounds: int = 3
    program_share: float = 1.0


BRIEF = Effort(
    boots=1,
    pairs_per_boot=2,
    baseline_every_pairs=1,
    settle_s=0.0,
    full_size_rounds=2,
    full_size_s=1.0,
    paced_baseline_s=1.0,
    idle_s=0.5,
    program_rounds=2,
    program_share=0.02,
)


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    keys: frozenset[str]
    effort: Effort
    products: Products
    baseline_qemu: Path | None
    progress: Progress

    def wants(self, *keys: str) -> bool:
        return not self.keys.isdisjoint(keys)

    @property
    def cached_files(self) -> int:
        """How many of the files a lone guest serves. They fill half its storage at most."""
        workload = self.experiment.workload
        fitting = self.experiment.servers.storage // 2 // workload.file_size
        return max(1, min(workload.files, fitting, MOST_CACHED_FILES))

    def one_guest(self, mode: str = "none") -> Experiment:
        """One of the experiment's servers, in ample storage."""
        storage = {"storage": 2 * self.experiment.servers.storage, "xstor": 0, "paging": 0}
        return changed(self.experiment, system=storage, servers={"count": 1}, run={"mode": mode})


def changed(experiment: Experiment, **tables: dict[str, Any]) -> Experiment:
    keys = experiment.resolved()
    return Experiment.model_validate(keys | {name: keys[name] | tables[name] for name in tables})


def flat_out(experiment: Experiment) -> Experiment:
    return changed(experiment, workload={"think": 0, "think_sd": 0})
