"""`cpsim compare`."""

from functools import partial
from pathlib import Path

import click

from cpsim.analysis.outputs import check_folder, default_folder, report_files
from cpsim.analysis.schema import Result
from cpsim.cli.measuring import measure_and_print, measuring_options
from cpsim.config.experiment import load_experiment
from cpsim.config.modes import MODE_NAMES, parse_modes


@click.command("compare")
@click.option(
    "--modes",
    default="none,cmm1,cmma,both",
    show_default=True,
    metavar="A,B",
    help=f"Modes to compare, from {', '.join(MODE_NAMES)}.",
)
@measuring_options
def command(
    file: Path, modes: str, engine: str, overrides: tuple[str, ...], out: Path | None, as_json: bool
) -> None:
    """Measure the experiment in FILE in several modes, side by side, and write a report."""
    experiment = load_experiment(file, overrides)
    experiments = [experiment.with_mode(mode) for mode in parse_modes(modes)]
    out = out or default_folder(file, [engine, *(each.resolved() for each in experiments)])
    check_folder(out, report_files(cases=1))
    measure_and_print(experiments, engine, out, as_json, then=partial(_report, out))


def _report(directory: Path, result: Result) -> None:
    from cpsim.report.page import write_report  # matplotlib would slow down --help and errors.

    click.echo(f"The report is {write_report(result, directory)}", err=True)
