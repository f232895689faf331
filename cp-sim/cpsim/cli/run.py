"""`cpsim run`."""

from pathlib import Path

import click

from cpsim.cli.measuring import measure_and_print, measuring_options
from cpsim.config.experiment import load_experiment
from cpsim.config.modes import MODE_NAMES, Mode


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
    engine: str,
    overrides: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """Measure the experiment in FILE in one mode."""
    experiment = load_experiment(file, overrides)
    if mode is not None:
        experiment = experiment.with_mode(Mode.parse(mode))
    measure_and_print([experiment], engine, out, as_json)
