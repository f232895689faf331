"""`cpsim top`: the dashboard."""

import os
import sys

import click

from cpbase.errors import InputError
from cpsim.cli.selection import system_option
from cpsim.system import attach


@click.command("top")
@system_option
def command(name: str) -> None:
    """Watch a running system's memory, and operate it. Press ? for the keys."""
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if not terminal or os.environ.get("TERM", "dumb") in ("dumb", "unknown"):
        raise InputError(
            "cpsim top needs a terminal for its input and output, named by TERM. "
            "In a script, use `cpsim cp 'INDICATE LOAD'`."
        )
    with attach(name):
        from cpsim.top.app import Dashboard  # It would slow down --help and errors.

    dashboard = Dashboard(name)
    dashboard.run()
    seen = dashboard.watcher.snapshot
    if seen and seen.clock and seen.clock.paused and not dashboard.watcher.down:
        click.echo(f"System {name} stays paused. To resume it, press p in `cpsim top`.")
