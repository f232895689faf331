"""`cpsim console`: attach to a guest's console."""

import click

from cpsim.cli.selection import system_option, userid_argument
from cpsim.system import attach
from cpsim.system.console import attach_console


@click.command("console")
@userid_argument
@system_option
def command(userid: str, name: str) -> None:
    """Attach to a guest's console, with its scrollback from IPL.

    A line that starts with #CP goes to CP as a command of that guest. Ctrl-] or #CP DISC detaches,
    and the guest runs on.
    """
    with attach(name) as system:
        attach_console(system, userid)
