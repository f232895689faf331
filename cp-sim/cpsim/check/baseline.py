"""Writes a baseline: a result without its long lists, small enough to commit."""

from pathlib import Path

from cpbase.errors import InputError
from cpsim.check.exact import LONG_LISTS, REPLAY, digests
from cpsim.check.noise import batches_of
from cpsim.results.outputs import write_result
from cpsim.results.result import Result
from cpsim.results.schema import Run
from cpsim.types import Json


def require_sound(baseline: Result) -> None:
    faults = [f"{lost.mode}: {lost.error}" for lost in baseline.aborted]
    faults += [f"{run.mode}: {problem}" for run in baseline.runs for problem in run.problems]
    if faults:
        raise InputError(f"a failed run is no baseline ({faults[0]}); measure it again")


def write_baseline(result: Result, path: Path) -> None:
    require_sound(result)
    if doubts := [f"{run.mode}: {doubt}" for run in result.runs for doubt in run.doubts]:
        raise InputError(f"an untrusted run is no baseline ({doubts[0]}); measure it again")
    if any(run.config.system.inject != "none" for run in result.runs):
        raise InputError("a run with system.inject is no baseline; measure it again without")
    baseline = Result.model_validate({"runs": list(map(_reduced, result.runs))})
    write_result(path, baseline.to_json() + "\n")


def _reduced(run: Run) -> Json:
    kept = {
        name: value for name, value in run.as_json().items() if name not in (*LONG_LISTS, REPLAY)
    }
    # The version of a product that the user built by hand is its path on that machine.
    kept["versions"] = {name: "own" if "/" in text else text for name, text in run.versions.items()}
    if run.engine == "model":
        return kept | {"digests": digests(run)}
    return kept | {"batches": [batch.model_dump() for batch in batches_of(run)]}
