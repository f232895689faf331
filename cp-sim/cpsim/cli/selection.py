"""Options that several commands share."""

import click

system_option = click.option(
    "--system",
    "name",
    metavar="NAME",
    default="default",
    show_default=True,
    help="Which of several systems.",
)

userid_argument = click.argument("userid", metavar="USER", type=str.upper)

engine_option = click.option(
    "--engine",
    type=click.Choice(["live", "model"], case_sensitive=False),
    default="live",
    show_default=True,
    help="Real guests under QEMU, or modelled ones.",
)

set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Replace a key of the file, as in system.storage=512M. May be repeated.",
)
