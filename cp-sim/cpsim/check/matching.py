"""Pairs the runs of a result with those of its baseline, or refuses."""

from collections import defaultdict
from pathlib import PurePath
from typing import Any, NamedTuple

from cpbase.errors import InputError
from cpsim.results.figures import PROVENANCE
from cpsim.results.points import distinct
from cpsim.results.result import Result
from cpsim.results.schema import Run

Settings = tuple[tuple[str, Any], ...]
MOST_KEYS_SHOWN = 6


class Pair(NamedTuple):
    """The repeats of one point, in the baseline and now."""

    before: list[Run]
    after: list[Run]

    @property
    def name(self) -> str:
        return self.after[0].name


def common_engine(result: Result, baseline: Result) -> str:
    engines = [sorted({PROVENANCE[run.engine] for run in each.runs}) for each in (result, baseline)]
    if len({*engines[0], *engines[1]}) > 1:
        now, before = (" and ".join(each) for each in engines)
        raise InputError(
            f"these are different experiments: the result is {now} and the baseline is {before}; "
            "measure both with the same --engine"
        )
    return baseline.runs[0].engine


def identity(run: Run) -> Settings:
    """What makes the experiment. An injected defect stands for a change of software."""
    settings = run.settings | {"run.mode": "+".join(sorted(run.config.run.mode.mechanisms))}
    del settings["system.inject"], settings["run.settle"]  # The second is only a limit.
    # Their digests count, not where they were.
    del settings["vmrm.policy"], settings["ksm.conf"], settings["cpuplugd.conf"]
    del settings["system.backing_files"]
    # A baseline may come from another checkout, or another machine.
    settings |= {k: PurePath(v).name for k, v in settings.items() if str(v).startswith("/")}
    # These are software, which is what a check is there to try.
    settings = {k: v for k, v in settings.items() if not k.endswith((".kernel", ".initrd"))}
    if run.engine == "live":
        del settings["run.seed"]  # Another seed is another sample of the same thing.
        settings = {key: value for key, value in settings.items() if not key.startswith("model.")}
    return tuple(settings.items())


def pair_runs(result: Result, baseline: Result) -> list[Pair]:
    before, after = _by_identity(baseline), _by_identity(result)
    for settings in after:
        if settings not in before:
            raise InputError(_unlike(after[settings][0], baseline.runs))
    # A run that was aborted is a failure of its own, and no sign of another experiment.
    missing = [runs[0] for settings, runs in before.items() if settings not in after]
    if len(missing) > len(result.aborted):
        raise InputError(
            "these are different experiments: the result lacks "
            f"{missing[0].name}; measure all that the baseline has"
        )
    return [Pair(runs, after[settings]) for settings, runs in before.items() if settings in after]


def _by_identity(result: Result) -> dict[Settings, list[Run]]:
    runs = defaultdict(list)
    for run in result.runs:
        runs[identity(run)].append(run)
    return {settings: distinct(each) for settings, each in runs.items()}


def _unlike(run: Run, baseline: list[Run]) -> str:
    same_mode = [other for other in baseline if other.config.run.mode == run.config.run.mode]
    if not same_mode:
        modes = ",".join(dict.fromkeys(other.mode for other in baseline))
        return (
            f"these are different experiments: the baseline has no mode {run.mode}; "
            f"measure with --modes {modes}"
        )
    differences = min((_differences(run, other) for other in same_mode), key=len)
    return "\n  ".join(
        [
            "these are different experiments (sizes in bytes, times in seconds):",
            *differences[:MOST_KEYS_SHOWN],
            "Measure with the baseline's settings, or write a new baseline with --update.",
        ]
    )


def _differences(run: Run, other: Run) -> list[str]:
    now, before = dict(identity(run)), dict(identity(other))
    return [
        f"{key} is {now.get(key, 'not set')}, and {before.get(key, 'not set')} in the baseline"
        for key in now | before
        if now.get(key) != before.get(key)
    ]
