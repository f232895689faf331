"""`cpsim compare`."""

from functools import partial
from pathlib import Path

import click

from cpsim.api import USUAL_MODES, run_and_report
from cpsim.cli.measuring import measuring_options, show
from cpsim.cli.selection import progress
from cpsim.config.loading import in_each_mode
from cpsim.config.modes import MODE_NAMES
from cpsim.results.outputs import default_folder
from cpsim.results.result import require_trusted
from cpsim.types import EngineName


@click.command("compare")
@click.option(
    "--modes",
    default=USUAL_MODES,
    show_default=True,
    metavar="A,B",
    help=f"Modes to compare, from {', '.join(MODE_NAMES)}.",
)
@measuring_options
def command(
    file: Path,
    modes: str,
    engine: EngineName,
    overrides: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """Measure FILE in several modes, side by side, and write a report.

    FILE is an experiment, a system file or a user directory.
    """
    experiments = in_each_mode(file, modes, overrides)
    out = out or default_folder(file, [engine, *(each.resolved() for each in experiments)])
    require_trusted(
        ("", run_and_report(experiments, engine, out, progress, partial(show, as_json)))
    )
