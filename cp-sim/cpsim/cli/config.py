"""`cpsim config show`."""

import gc
from pathlib import Path

import click
from pydantic_core import to_json

from cpsim.cli.selection import set_option
from cpsim.config.describe import describe
from cpsim.config.render import render


@click.group("config")
def command() -> None:
    """Check configuration files without starting anything."""


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@set_option()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def show(file: Path, overrides: tuple[str, ...], as_json: bool) -> None:
    """Print what was understood from FILE.

    FILE is an experiment, a system file, a z/VM user directory, a VMRM CONFIG, a Linux parm
    file, a ksmtuned.conf, or a MOM policy or a folder of them. Passwords are left out.
    """
    gc.disable()  # With a large directory, fruitless collections take a quarter of the time.
    description = describe(file, overrides)
    click.echo(to_json(description, indent=2) if as_json else render(description))
