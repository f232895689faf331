"""`cpsim run`."""

from functools import partial
from pathlib import Path

import click

from cpsim.cli.measuring import measuring_options, show
from cpsim.cli.selection import progress
from cpsim.config.loading import in_one_mode
from cpsim.config.modes import MODE_NAMES
from cpsim.experiment.runner import run_all
from cpsim.results.result import require_trusted
from cpsim.types import EngineName


@click.command("run")
@click.option(
    "--mode",
    metavar="MODE",
    help=f"One of {', '.join(MODE_NAMES)}, or several joined with +. Default: the file's run.mode.",
)
@measuring_options
def command(
    file: Path,
    mode: str | None,
    engine: EngineName,
    overrides: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """Measure FILE in one mode. It is an experiment, a system file or a user directory."""
    experiments = [in_one_mode(file, mode, overrides)]
    require_trusted(("", run_all(experiments, engine, out, progress, partial(show, as_json))))
