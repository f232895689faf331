"""`cpsim ssh`: log in to a guest with OpenSSH."""

import shlex

import click

from cpsim.cli.selection import become, login_option, system_option, userid_argument
from cpsim.system import attach
from cpsim.system.ssh import HOST, openssh, options_for


@click.command("ssh")
@userid_argument
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@login_option
@system_option
def command(userid: str, words: tuple[str, ...], login: str, name: str) -> None:
    """Log in to a guest with OpenSSH, or run a command, passing on its output and exit status.

    A COMMAND of one word is a line for the guest's shell: cpsim ssh LINUX01 -- 'ls | wc'.
    Several words arrive as they are. A guest that is booting is waited for.
    """
    with attach(name) as system:
        options = options_for(system, userid, login)
    line = [shlex.join(words)] if len(words) > 1 else words
    become([openssh("ssh"), *options, "--", HOST, *line])
