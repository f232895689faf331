"""`cpsim up`: start a system in the background."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from cpsim.analysis.files import write_whole
from cpsim.cli.selection import system_option
from cpsim.config.dilation import dilated
from cpsim.config.experiment import Experiment, load_experiment
from cpsim.config.kinds import kind_of
from cpsim.config.modes import MODE_NAMES, Mode
from cpsim.config.site import load_system
from cpsim.experiment.system import modelled_spec, system_spec
from cpsim.system import start
from cpsim.system.notes import boot_notes, summary
from cpsim.system.spec import ModelSpec, SystemSpec


@click.command("up")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--mode", metavar="MODE", help=f"{', '.join(MODE_NAMES)}; join them with +.")
@click.option(
    "--engine",
    type=click.Choice(["live", "model"], case_sensitive=False),
    default="live",
    help="Real guests under QEMU, or modelled ones.",
)
@click.option("--set", "overrides", metavar="KEY=VALUE", multiple=True, help="Override a key.")
@system_option
def command(
    file: Path, mode: str | None, engine: str, overrides: tuple[str, ...], name: str
) -> None:
    """Start a system in the background, and return when its guests are ready.

    FILE is a z/VM user directory, a system file or an experiment. An experiment's servers get no
    load until you start it in `cpsim top`.
    """
    spec, notes, experiment = _load(
        file, None if mode is None else Mode.parse(mode), engine, overrides
    )
    for note in notes:
        click.echo(note)
    progress = partial(click.echo, err=True)
    with start(spec, name=name, background=True, progress=progress) as system:
        if experiment:
            write_whole(system.directory.experiment, json.dumps(experiment.resolved()))
        sample = system.sample(census=True)
        for line in [*boot_notes(system, spec, sample), *summary(system, sample)]:
            click.echo(line)


def _load(
    file: Path, mode: Mode | None, engine: str, overrides: Sequence[str]
) -> tuple[SystemSpec, list[str], Experiment | None]:
    if kind_of(file) != "experiment":
        spec, notes = load_system(file, mode, overrides)
        return replace(spec, model=ModelSpec() if engine == "model" else None), notes, None
    experiment = load_experiment(file, overrides)
    experiment = experiment.with_mode(mode) if mode else experiment
    if engine == "model":
        return modelled_spec(dilated(experiment), lockstep=False), [], experiment
    return system_spec(dilated(experiment)), [], experiment
