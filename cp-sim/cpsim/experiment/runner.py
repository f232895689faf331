"""Runs a list of experiments, such as one for each mode, and keeps the result."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cpsim.config.dilation import dilated
from cpsim.config.effect import unused_settings
from cpsim.config.experiment import Experiment
from cpsim.errors import RunError
from cpsim.experiment import verdict
from cpsim.experiment.engine import Engine
from cpsim.experiment.live import LiveEngine
from cpsim.experiment.model import ModelEngine
from cpsim.experiment.procedure import measure
from cpsim.experiment.result import describe_run
from cpsim.types import Json, Progress
from vmrm.control import ControlError

SCHEMA = 1
ENGINES: dict[str, Engine] = {"live": LiveEngine(), "model": ModelEngine()}
NEEDS_OUR_KERNEL = (
    "Marking page cache volatile, as cmma does here, needs cpsim's kernel; a distribution's kernel "
    "gives what mode cmma-unused shows"
)

# Takes the result so far, and whether it is finished.
Save = Callable[[Json, bool], None]


def run_all(
    experiments: Sequence[Experiment],
    engine: str,
    logs: Path | None,
    progress: Progress,
    save: Save = lambda result, finished: None,
) -> Json:
    """Checks them all before any starts, and saves after each, so that a later one costs none."""
    for experiment in experiments:
        ENGINES[engine].check(experiment)
    remarks = announce(experiments, engine, progress)
    result: Json = {"schema": SCHEMA, "runs": [], "aborted": []}
    dilation, number = None, 0
    while number < len(experiments):
        experiment = (
            experiments[number].with_dilation(dilation) if dilation else experiments[number]
        )
        mode, number = experiment.run.mode.name, number + 1
        report = _prefixed(progress, f"[{number}/{len(experiments)} {mode}]")
        try:
            run = run_one(experiment, engine, logs and logs / f"{number}-{mode}", report)
        except (RunError, ControlError) as error:
            report(f"aborted: {error}")
            result["aborted"].append({"mode": mode, "error": str(error)})
        else:
            result["runs"].append(run)
            if cure := curing_dilation(experiments, run):
                progress(dilation_in_words(cure))
                result, dilation, number = result | {"runs": [], "aborted": []}, cure, 0
                continue
        result["notes"] = notes(result["runs"], remarks, dilation)
        save(result, number == len(experiments))
    return result


def run_one(experiment: Experiment, engine: str, logs: Path | None, progress: Progress) -> Json:
    timed, began = dilated(experiment), time.monotonic()
    with ENGINES[engine].start(timed, logs, progress) as bench:
        run = describe_run(experiment, engine, bench.versions, measure(timed, bench, progress))
    if run["host"]:
        run["host"]["wall_seconds"] = round(time.monotonic() - began, 1)
    progress(rate_in_words(run))
    return run | verdict.judge(run)


def announce(experiments: Sequence[Experiment], engine: str, progress: Progress) -> list[str]:
    """Says which settings will have no effect, before the user has waited for that."""
    ignored = (text for each in experiments for text in ENGINES[engine].ignored(each))
    remarks = [*unused_settings(experiments), *dict.fromkeys(ignored)]
    for remark in remarks:
        progress(f"Note: {remark}.")
    return remarks


def notes(runs: Iterable[Json], remarks: Sequence[str], own_dilation: float | None) -> list[str]:
    """What a reader of the whole result should know."""
    found = list(remarks)
    if own_dilation:
        found.append(
            f"The host's processors were the limit, so cpsim dilated time {own_dilation:g} times"
        )
    experiments = (Experiment.model_validate(run["config"]) for run in runs)
    if any(group.mode.volatile for each in experiments for group in each.server_groups()):
        found.append(NEEDS_OUR_KERNEL)
    return found


def curing_dilation(asked: Iterable[Experiment], run: Json) -> float | None:
    """What all the runs need for this one's sake, unless the user has chosen a dilation."""
    if run["problems"] or any("dilation" in each.run.model_fields_set for each in asked):
        return None
    suggested: float | None = run["host"] and run["host"].get("suggested_dilation")
    return suggested if suggested and suggested > run["dilation"] else None


def dilation_in_words(dilation: float) -> str:
    return (
        f"The host's processors limited that run. Starting again, with time dilated {dilation:g} "
        "times for every run; --set run.dilation=1 prevents this."
    )


def rate_in_words(run: Json) -> str:
    text = f"{run['tx_per_s']:.1f} tx/s"
    if (dilation := run.get("dilation", 1)) == 1:
        return text
    return f"{text} at dilation {dilation:g}, equivalent to {run['equivalent_tx_per_s']:.1f}"


def to_json(result: Json) -> str:
    return json.dumps(result, indent=1, allow_nan=False)


def _prefixed(progress: Progress, prefix: str) -> Progress:
    return lambda text: progress(f"{prefix} {text}")
