"""`cpsim down`: stop a system."""

import click

from cpbase.errors import RunError
from cpsim.cli.selection import progress, system_option
from cpsim.system import attach, stop
from cpsim.system.lifecycle import stop_orphan
from cpsim.system.rundir import run_directory, sweep
from cpsim.system.shutdown import IDLE_S, MAX_SHUTDOWN_S, shut_down_writers

UNSAVED = "What a guest had not yet written to its disks is lost."


@click.command("down")
@click.option(
    "--within",
    "within_s",
    metavar="SECONDS",
    type=click.IntRange(0, MAX_SHUTDOWN_S),
    help="How long guests with writable disks get to shut down; 0 forces them off. "
    f"Default: until their disks have been idle for {IDLE_S} s.",
)
@system_option
def command(within_s: int | None, name: str) -> None:
    """Stop a system, and remove its sockets and paging file.

    It fails if it had to force a guest with writable disks off, unless --within 0 asks for that.
    """
    if name in sweep():
        mishaps = _shut_down(name, within_s)
        stop(name)
    elif stop_orphan(name):
        mishaps = ["its sockets had been deleted, so any guests were forced off"]
    else:
        _say_not_running(name)
        return
    click.echo(f"System {name} is down.")
    account = "\n".join([*(f"{text}." for text in mishaps), UNSAVED])
    if mishaps and within_s != 0:
        raise RunError(account)
    if mishaps:
        click.echo(account, err=True)


def _shut_down(name: str, within_s: int | None) -> list[str]:
    if not run_directory(name).manifest.exists():
        return []  # It is still starting.
    try:
        with attach(name) as system:
            return shut_down_writers(system, within_s, progress)
    except RunError:
        return ["CP did not answer, so any guests were forced off"]


def _say_not_running(name: str) -> None:
    others = f" These are, and --system selects one: {', '.join(live)}" if (live := sweep()) else ""
    click.echo(f"System {name} is not running.{others}")
