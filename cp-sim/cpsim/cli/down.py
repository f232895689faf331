"""`cpsim down`: stop a system."""

from contextlib import suppress

import click

from cpsim.cli.selection import system_option
from cpsim.errors import RunError
from cpsim.system import attach, stop
from cpsim.system.rundir import sweep
from cpsim.system.running import MAX_SHUTDOWN_S


@click.command("down")
@click.option(
    "--within",
    "within_s",
    metavar="SECONDS",
    type=click.IntRange(0, MAX_SHUTDOWN_S),
    default=30,
    show_default=True,
    help="How long guests with writable disks get to shut down; 0 forces them off.",
)
@system_option
def command(within_s: int, name: str) -> None:
    """Stop a system, and remove its sockets and paging file."""
    if within_s:
        # A system that is absent or does not answer is dealt with below.
        with suppress(RunError), attach(name) as system:
            for userid in system.shut_down_writers(within_s):
                click.echo(f"{userid} did not shut down in time, and was forced off.", err=True)
    if stop(name):
        click.echo(f"System {name} is down.")
        return
    others = f" These are, and --system selects one: {', '.join(live)}" if (live := sweep()) else ""
    click.echo(f"System {name} is not running.{others}")
