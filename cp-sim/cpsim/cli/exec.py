"""`cpsim exec`: run a command in a guest."""

import errno
import os
import select
import sys
from collections.abc import Iterator
from functools import partial

import click

from cpbase.errors import RunError
from cpsim.cli.selection import system_option, userid_argument
from cpsim.system import agent, attach
from cpsim.system.terminal import write_all


@click.command("exec")
@userid_argument
@click.argument("argv", metavar="-- COMMAND...", nargs=-1, required=True)
@system_option
def command(userid: str, argv: tuple[str, ...], name: str) -> None:
    """Run a command in a guest as root, passing on its output and exit status.

    No shell is involved unless you ask for one: cpsim exec LINUX01 -- sh -c 'ls | wc'.
    Standard input is passed on too, unless it is a terminal. A guest that is booting is waited for.
    """
    with attach(name) as system:
        system.logged_on_guest(userid)
        system.wait_ready(userid)
        with system.reaching(userid) as path:
            status = agent.stream(
                path, argv, _input(), partial(write_all, 1), partial(write_all, 2)
            )
    sys.exit(status)


def _input() -> Iterator[bytes]:
    while not os.isatty(0) and (chunk := _read()):
        yield chunk


def _read() -> bytes:
    while True:
        try:
            return os.read(0, agent.MAX_PAYLOAD)
        except BlockingIOError:
            select.select([0], [], [])
        except OSError as error:
            if error.errno == errno.EBADF:  # closed or not for reading, as under nohup
                return b""
            raise RunError(
                f"cannot read standard input ({error.strerror}), so the command was ended"
            ) from None
