"""Runs a list of experiments, such as one for each mode, and keeps the result."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from cpsim.analysis.outputs import ResultFolder
from cpsim.config.dilation import dilated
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


def run_all(
    experiments: Sequence[Experiment], engine: str, out: Path | None, progress: Progress
) -> Json:
    """Checks them all before any starts, and saves after each, so that a later one costs none."""
    for experiment in experiments:
        ENGINES[engine].check(experiment)
    folder = ResultFolder(out) if out else None
    result: Json = {"schema": SCHEMA, "runs": [], "aborted": []}
    for number, experiment in enumerate(experiments, start=1):
        mode = experiment.run.mode.name
        logs = out / "logs" / f"{number}-{mode}" if out else None
        report = _prefixed(progress, f"[{number}/{len(experiments)} {mode}]")
        try:
            result["runs"].append(run_one(experiment, engine, logs, report))
        except (RunError, ControlError) as error:
            report(f"aborted: {error}")
            result["aborted"].append({"mode": mode, "error": str(error)})
        if folder:
            folder.save(to_json(result) + "\n", finished=number == len(experiments))
    return result


def run_one(experiment: Experiment, engine: str, logs: Path | None, progress: Progress) -> Json:
    timed, began = dilated(experiment), time.monotonic()
    with ENGINES[engine].start(timed, logs, progress) as bench:
        run = describe_run(experiment, engine, bench.versions, measure(timed, bench, progress))
    if run["host"]:
        run["host"]["wall_seconds"] = round(time.monotonic() - began, 1)
    progress(rate_in_words(run))
    return run | {"problems": verdict.problems(run), "warnings": verdict.warnings(run)}


def rate_in_words(run: Json) -> str:
    text = f"{run['tx_per_s']:.1f} tx/s"
    if (dilation := run.get("dilation", 1)) == 1:
        return text
    return f"{text} at dilation {dilation:g}, equivalent to {run['equivalent_tx_per_s']:.1f}"


def failures(result: Json) -> list[str]:
    return [f"{run['mode']}: {text}" for run in result["runs"] for text in run["problems"]] + [
        f"{run['mode']}: {run['error']}" for run in result["aborted"]
    ]


def to_json(result: Json) -> str:
    return json.dumps(result, indent=1, allow_nan=False)


def _prefixed(progress: Progress, prefix: str) -> Progress:
    return lambda text: progress(f"{prefix} {text}")
