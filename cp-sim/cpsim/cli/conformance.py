"""`cpsim conformance`: run bare-metal tests of the architecture that CP presents."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from cpbase.errors import InputError, RunError
from cpsim.cli.selection import accelerator_option
from cpsim.conformance import kvm_unit_tests, own
from cpsim.conformance.runner import Trial, run_trial
from cpsim.ipl.transcript import OUTCOMES, Result
from cpsim.spec import Accelerator


@click.command("conformance")
@click.argument("tests", metavar="[TEST]...", nargs=-1)
@click.option(
    "--kvm-unit-tests",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also run the s390x images in this build of kvm-unit-tests.",
)
@accelerator_option
@click.option("--verbose", "-v", is_flag=True, help="List every rule, not only those that fail.")
@click.option("--json", "as_json", is_flag=True, help="Print every verdict as JSON.")
def command(
    tests: tuple[str, ...],
    directory: Path | None,
    accelerator: Accelerator,
    verbose: bool,
    as_json: bool,
) -> None:
    """Test ESSA, DIAGNOSE, IUCV and resets from inside a guest, one rule at a time.

    Runs every test, or those named.
    """
    foreign = kvm_unit_tests.trials(directory, accelerator) if directory else []
    results = []
    with tempfile.TemporaryDirectory(prefix="cpsim-conformance-") as scratch:
        for result in _run(_chosen([*own.trials(Path(scratch)), *foreign], tests), accelerator):
            results.append(result)
            click.echo("\n".join(_describe(result, verbose)), err=as_json)
    totals = {outcome: sum(result.count(outcome) for result in results) for outcome in OUTCOMES}
    if as_json:
        listed = [asdict(result) | {"outcome": result.outcome} for result in results]
        click.echo(json.dumps({"schema": 1, "checks": totals, "tests": listed}, indent=2))
    else:
        click.echo("\n{} checks passed, {} failed, {} skipped.".format(*totals.values()))
    if failed := [result.name for result in results if result.outcome == "fail"]:
        raise RunError(f"these tests failed: {', '.join(failed)}")


def _chosen(trials: Sequence[Trial | Result], wanted: Sequence[str]) -> list[Trial | Result]:
    names = [trial.names[0] if isinstance(trial, Trial) else trial.name for trial in trials]
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"there is no test {unknown[0]}. The tests are {', '.join(names)}.")
    return [trial for name, trial in zip(names, trials, strict=True) if name in (wanted or names)]


def _run(trials: Sequence[Trial | Result], accelerator: Accelerator) -> Iterator[Result]:
    for trial in trials:
        results = run_trial(trial, accelerator) if isinstance(trial, Trial) else [trial]
        yield from map(kvm_unit_tests.judged, results)


def _describe(result: Result, verbose: bool) -> Iterator[str]:
    counts = ", ".join(f"{result.count(o)} {o}" for o in OUTCOMES if result.count(o))
    if result.outcome == "skip" and result.checks:
        counts = result.checks[0].rule
    yield f"{result.outcome.upper()}  {result.suite + '/' + result.name:<44} {counts}"
    for check in result.checks:
        if verbose or check.outcome == "fail":
            yield f"      {check.outcome}: {check.rule}"
