"""`cpsim compare`."""

from pathlib import Path

import click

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
    """Measure the experiment in FILE in several modes, side by side."""
    experiment = load_experiment(file, overrides)
    measure_and_print([experiment.with_mode(m) for m in parse_modes(modes)], engine, out, as_json)
