"""What several commands share: options, and where their progress goes."""

from functools import partial
from pathlib import Path

import click

from cpsim.types import ENGINE_NAMES

system_option = click.option(
    "--system",
    "name",
    metavar="NAME",
    default="default",
    show_default=True,
    help="Which of several systems.",
)

userid_argument = click.argument("userid", metavar="USER", type=str.upper)

# A command completes each of these with its own default or help.
engine_option = partial(
    click.option,
    "--engine",
    type=click.Choice(ENGINE_NAMES, case_sensitive=False),
    show_default=True,
    help="Real guests under QEMU, or modelled ones.",
)
set_option = partial(
    click.option,
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Replace a key of the file, as in system.storage=512M. May be repeated.",
)
out_option = partial(
    click.option, "--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)

progress = partial(click.echo, err=True)
