"""`cpsim cp`: CP commands."""

import sys
from collections.abc import Iterable

import click

from cpsim.cli.selection import system_option
from cpsim.system import RunningSystem, attach

OPERATOR = "OPERATOR"


@click.command("cp")
@click.argument("words", metavar="[COMMAND]", nargs=-1)
@click.option(
    "--as",
    "issuer",
    metavar="USER",
    type=str.upper,
    default=OPERATOR,
    show_default=True,
    help="Issue commands as this user, with its privilege classes.",
)
@system_option
def command(words: tuple[str, ...], issuer: str, name: str) -> None:
    """Run a CP command, such as 'QUERY NAMES'; HELP lists them.

    Without one, prompt for commands, or read one a line from standard input.
    The exit status is 1 if CP answers with an error.
    """
    with attach(name) as system:
        if issuer != OPERATOR:
            system.user(issuer)  # refuses an unknown one
        if words:
            failed = _run(system, issuer, [" ".join(words)])
        elif not sys.stdin.isatty():
            lines = sys.stdin.buffer
            failed = _run(system, issuer, (line.decode("utf-8-sig", "replace") for line in lines))
        else:
            from cpsim.system.prompt import typed_commands  # slow to import

            _run(system, issuer, typed_commands(system, issuer))
            failed = False
    sys.exit(int(failed))


def _run(system: RunningSystem, issuer: str, commands: Iterable[str]) -> bool:
    """Returns whether any command failed."""
    failed = False
    for text in filter(None, map(str.strip, commands)):
        response = system.command(text, issuer)
        for line in response.lines:
            click.echo(line)
        failed |= response.rc != 0
    return failed
