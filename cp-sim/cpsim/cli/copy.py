"""`cpsim copy`: copy files to or from a guest with OpenSSH."""

import os
from pathlib import Path

import click

from cpbase.errors import InputError
from cpsim.cli.selection import become, login_option, system_option
from cpsim.system import attach
from cpsim.system.checks import USERID
from cpsim.system.ssh import HOST, openssh, options_for


@click.command("copy")
@click.argument("source")
@click.argument("target")
@login_option
@system_option
def command(source: str, target: str, login: str, name: str) -> None:
    """Copy a file or a folder to or from a guest, as scp does.

    One side is USER:PATH. Write ./a:b for a file of yours that has a colon in its name.
    """
    (from_guest, source), (to_guest, target) = _for_scp(source), _for_scp(target)
    if bool(from_guest) == bool(to_guest):
        raise InputError("exactly one side must be in a guest, as in LINUX01:/root")
    if to_guest and not os.path.lexists(source):
        raise InputError(f"there is no file or folder {Path(source)}")
    with attach(name) as system:
        options = options_for(system, from_guest or to_guest, login)
    become([openssh("scp"), "-r", "-p", "-S", openssh("ssh"), *options, "--", source, target])


def _for_scp(side: str) -> tuple[str, str]:
    """The guest that it names, if any, and the side as scp takes it."""
    userid, colon, path = side.partition(":")
    if colon and USERID.fullmatch(userid.upper()):
        return userid.upper(), f"{HOST}:{path}"
    return "", side if side.startswith("/") else f"./{side}"
