"""How the commands that operate a system are told which system, and which user."""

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
