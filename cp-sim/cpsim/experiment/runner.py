"""Runs a list of experiments, such as one for each mode, and keeps the result."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cpbase.errors import RunError
from cpsim.config.effect import unused_settings
from cpsim.config.experiment import Experiment
from cpsim.config.guests.notes import abridged
from cpsim.config.system import SystemPlan, change_times
from cpsim.experiment import engines
from cpsim.experiment.describing import describe_run
from cpsim.experiment.procedure import ALONE, Partner, measure
from cpsim.experiment.verdict import judged
from cpsim.results.outputs import result_folder
from cpsim.results.result import Result
from cpsim.results.schema import NotRun, Run
from cpsim.types import EngineName, Progress
from vmrm.control import ControlError

NEEDS_OUR_KERNEL = (
    "Marking page cache volatile, as cmma does here, needs cpsim's kernel; a distribution's kernel "
    "gives what mode cmma-unused shows"
)


def run_all(
    experiments: Sequence[Experiment],
    engine: EngineName,
    out: Path | None,
    progress: Progress,
    show: Callable[[Result], object] = lambda result: None,
    then: Callable[[Result], object] = lambda result: None,
) -> Result:
    """Checks them all before any starts, and saves in `out` after each.

    `show` sees the result even if it could not be saved, and `then` while `out` is still locked.
    """
    plans = [engines.checked(experiment, engine) for experiment in experiments]
    if out is None:
        show(result := _run_each(plans, None, progress, lambda *_: None))
        return result
    with result_folder(out) as folder:
        show(result := _run_each(plans, out / "logs", progress, folder.save))
        folder.require_saved()
        progress(f"The result is in {out / 'result.json'}")
        then(result)
    return result


def _run_each(
    plans: Sequence[SystemPlan],
    logs: Path | None,
    progress: Progress,
    save: Callable[[Result, bool], None],
) -> Result:
    asked, engine = [plan.experiment for plan in plans], plans[0].engine
    remarks = announce(asked, engine, (note for plan in plans for note in plan.notes), progress)
    images = [change_times(plan.images) for plan in plans]
    runs, aborted, dilation = list[Run](), list[NotRun](), None
    while (done := len(runs) + len(aborted)) < len(asked):
        plan, mode = plans[done], asked[done].run.mode.name
        report = _prefixed(progress, f"[{done + 1}/{len(asked)} {mode}]")
        try:
            if changed := change_times(plan.images).items() - images[done].items():
                raise RunError(f"{min(changed)[0]} has changed since the first run; start again")
            runs.append(run_one(plan, logs and logs / f"{done + 1}-{mode}", report))
        except (RunError, ControlError) as error:
            report(f"aborted: {error}")
            aborted.append(NotRun(mode=mode, error=str(error)))
        else:
            if cure := curing_dilation(asked, runs[-1]):
                progress(dilation_in_words(cure))
                runs, aborted, dilation = [], [], cure
                plans = [engines.checked(each.with_dilation(cure), engine) for each in asked]
                continue
        result = Result(runs=runs, aborted=aborted, notes=notes(runs, remarks, dilation))
        save(result, done + 1 == len(asked))
    return result


def run_one(
    plan: SystemPlan, logs: Path | None, progress: Progress, partner: Partner = ALONE
) -> Run:
    began = time.monotonic()
    with engines.started(plan, logs, progress) as testbed:
        versions, measured = engines.versions(plan), measure(plan.timed, testbed, progress, partner)
        run = describe_run(plan.experiment, plan.engine, versions, measured)
    if run.host:
        host = run.host.model_copy(update={"wall_seconds": round(time.monotonic() - began, 1)})
        run = run.model_copy(update={"host": host})
    progress(rate_in_words(run))
    return judged(run)


def announce(
    experiments: Sequence[Experiment],
    engine: EngineName,
    planned: Iterable[str],
    progress: Progress,
) -> list[str]:
    """Says what was chosen and what will have no effect, before the user has waited for that."""
    remarks = unused_settings(experiments, engine) + abridged(list(dict.fromkeys(planned)))
    for remark in remarks:
        progress(f"Note: {remark}.")
    return remarks


def notes(runs: Iterable[Run], remarks: Sequence[str], own_dilation: float | None) -> list[str]:
    """What a reader of the whole result should know."""
    found = list(remarks)
    if own_dilation:
        found.append(
            f"The host's processors were the limit, so cpsim dilated time {own_dilation:g} times"
        )
    if any(group.mode.volatile for run in runs for group in run.config.server_groups()):
        found.append(NEEDS_OUR_KERNEL)
    return found


def curing_dilation(asked: Iterable[Experiment], run: Run) -> float | None:
    """What all the runs need for this one's sake, unless the user has chosen a dilation."""
    if run.problems or any("dilation" in each.run.model_fields_set for each in asked):
        return None
    suggested = run.host.suggested_dilation if run.host else None
    return suggested if suggested and suggested > run.dilation else None


def dilation_in_words(dilation: float) -> str:
    return (
        f"The host's processors limited that run. Starting again, with time dilated {dilation:g} "
        "times for every run; --set run.dilation=1 prevents this."
    )


def rate_in_words(run: Run) -> str:
    text = f"{run.tx_per_s:.1f} tx/s"
    if run.dilation == 1:
        return text
    return f"{text} at dilation {run.dilation:g}, equivalent to {run.equivalent_tx_per_s:.1f}"


def _prefixed(progress: Progress, prefix: str) -> Progress:
    return lambda text: progress(f"{prefix} {text}")
