"""`cpsim up`: start a system in the background."""

import json
from pathlib import Path

import click

from cpbase.files import write_whole
from cpsim.cli.selection import engine_option, progress, set_option, system_option
from cpsim.config.effect import unused_settings
from cpsim.config.guests.notes import abridged
from cpsim.config.loading import in_one_mode
from cpsim.config.modes import MODE_NAMES
from cpsim.experiment import engines
from cpsim.system import start
from cpsim.system.notes import boot_notes, summary
from cpsim.types import EngineName


@click.command("up")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--mode", metavar="MODE", help=f"{', '.join(MODE_NAMES)}; join them with +.")
@engine_option(default="live")
@set_option()
@system_option
def command(
    file: Path, mode: str | None, engine: EngineName, overrides: tuple[str, ...], name: str
) -> None:
    """Start a system in the background, and return when its guests are ready.

    FILE is a z/VM user directory, a system file or an experiment. Workloads get no
    requests until you start them in `cpsim top`.
    """
    experiment = in_one_mode(file, mode, overrides)
    plan = engines.checked(experiment, engine, measured=False)
    for note in abridged(plan.notes) + unused_settings([experiment], engine):
        click.echo(note)
    if experiment.ksm.stop_after_scans:
        click.echo("ksm.stop_after_scans applies only to a measurement; use SET KSM RUN 0")
    spec = engines.prepared(plan)
    with start(spec, name=name, background=True, progress=progress) as system:
        if plan.loaded:
            write_whole(system.directory.experiment, json.dumps(experiment.resolved()))
        sample = system.sample(census=True)
        for line in [*boot_notes(system, spec, sample), *summary(system, sample)]:
            click.echo(line)
