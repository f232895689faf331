"""Turns modes, varied keys and repeats into the list of runs to make."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import format_size
from cpsim.config.cases import Case
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.config.modes import parse_modes
from cpsim.config.tomltext import split_key
from cpsim.passwords import passwords_in
from cpsim.results.schema import Place, by_dotted_key
from cpsim.types import EngineName

MOST_RUNS = 2000
# A value that is all in quotes or brackets may hold commas.
_VALUE = re.compile(r"""\s*+(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\[[^\]]*+\])\s*+(?=,|$)|[^,]++""")


@dataclass(frozen=True)
class Job:
    experiment: Experiment
    place: Place

    @property
    def mode(self) -> str:
        return self.experiment.run.mode.name

    @property
    def name(self) -> str:
        return self.place.name_of(self.mode, with_repeat=True)

    def obstacle(self, engine: EngineName) -> str | None:
        """That partitions become too small is one of the study's findings, and no mistake."""
        share = self.experiment.partition_bytes
        if share is None or share >= self.experiment.least_storage(engine):
            return None
        return f"a partition of {format_size(share)} is too small to boot Linux"


def plan(file: Path, overrides: Sequence[str], cases: Sequence[Case], repeats: int) -> list[Job]:
    """A whole round comes before the next repeat, so that a host's drift hits all points alike."""
    points = sum(_size(case) for case in cases)
    if points * repeats > MOST_RUNS:
        raise InputError(
            f"this sweep has {points * repeats:,} runs, and the limit is {MOST_RUNS:,}; "
            "use fewer values, modes or repeats"
        )
    jobs: dict[object, Job] = {}
    for number, case in enumerate(cases, start=1):
        grid = list(_grid(file, overrides, case))
        if any(jobs.get(_label(job), job).experiment != job.experiment for job in grid):
            # Under one label, two different experiments would be averaged as repeats.
            retitled = case.model_copy(update={"title": f"{case.title} (case {number})"})
            grid = list(_grid(file, overrides, retitled))
        jobs |= {_label(job): job for job in grid}
    return [_repeated(job, earlier) for earlier in range(repeats) for job in jobs.values()]


def _label(job: Job) -> object:
    return job.place.case, job.mode, *job.place.varied.items()


def _size(case: Case) -> int:
    modes = 1 if case.modes is None else len(parse_modes(case.modes))
    return modes * math.prod(len(values) for values in _axes(case.vary).values())


def _axes(texts: Sequence[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for text in texts:
        name, _, listed = text.partition("=")
        key = ".".join(split_key(name)).lower()
        values = [value.strip() for value in _VALUE.findall(listed) if value.strip()]
        if "." not in key or not values:
            raise InputError(f"--vary {text}: write KEY=V1,V2, as in servers.count=8,16,32")
        if key == "run.mode":
            raise InputError(f"--vary {text}: name modes with --modes {listed}")
        if key.endswith(".parameters") and passwords_in(listed.replace(",", " ").split()):
            raise InputError(
                f"--vary {key}: its values name the runs, so they may hold no password"
            )
        if key in axes:
            raise InputError(f"--vary {text}: {key} is varied twice; list all its values once")
        axes[key] = values
    return axes


def _grid(file: Path, overrides: Sequence[str], case: Case) -> Iterator[Job]:
    axes, seen = _axes(case.vary), set()
    for values in itertools.product(*axes.values()):
        varied = dict(zip(axes, values, strict=True))
        experiment = _load(file, [*overrides, *case.set], varied)
        if experiment in seen:  # 1G and 1024M are one point.
            continue
        seen.add(experiment)
        for mode in [experiment.run.mode] if case.modes is None else parse_modes(case.modes):
            yield Job(experiment.with_mode(mode), Place(case=case.title, varied=varied, repeat=1))


def _load(file: Path, overrides: Sequence[str], varied: dict[str, str]) -> Experiment:
    settings = [f"{key}={value}" for key, value in varied.items()]
    try:
        experiment = load_experiment(file, [*overrides, *settings])
    except InputError as error:
        message = str(error)
        for setting in settings:
            message = message.replace(f"--set {setting}:", f"--vary {setting}:")
        raise InputError(message) from None
    if tables := varied.keys() - dict(by_dotted_key(experiment.resolved())).keys():
        raise InputError(f"--vary {min(tables)}: this is a table; vary one of its keys")
    return experiment


def _repeated(job: Job, earlier: int) -> Job:
    """Each repeat has a seed of its own, or the model would give the same figures again."""
    return Job(
        job.experiment.with_later_seed(earlier),
        job.place.model_copy(update={"repeat": earlier + 1}),
    )
