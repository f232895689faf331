"""The `cpsim` command: the table of subcommands, and how failures and signals end it."""

import importlib
import signal
import sys
from types import FrameType
from typing import Any

import click

from cpsim import __version__
from cpsim.errors import CpsimError

# Command name -> module in this package, whose attribute `command` is the click command.
# Modules are imported on use, so that a quick command does not pay for the others.
COMMANDS = {
    "bench": "bench",
    "config": "config",
    "check": "check",
    "compare": "compare",
    "conformance": "conformance",
    "console": "console",
    "cp": "cp",
    "down": "down",
    "exec": "exec",
    "ipl": "ipl",
    "lesson": "lesson",
    "policy": "policy",
    "report": "report",
    "run": "run",
    "sweep": "sweep",
    "top": "top",
    "torture": "torture",
    "up": "up",
    "validate": "validate",
    "doctor": "doctor",
    "setup": "setup",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived: unwind as for Ctrl-C, so that the same clean-up runs."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


class CommandTable(click.Group):
    """Finds subcommands in `COMMANDS`, and turns their failures into exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CpsimError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of our output has gone
        except OSError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(1)
        except Terminated as stop:
            sys.exit(128 + stop.signal_number)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(128 + signal.SIGINT)


@click.group("cpsim", cls=CommandTable, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cpsim", message="%(prog)s %(version)s")
def cli() -> None:
    """Run real s390x Linux guests under a CP that overcommits memory as z/VM does.

    Exit status: 0 done, 1 a run or check failed, 2 bad usage or input.
    """


def _terminate(signal_number: int, _frame: FrameType | None) -> None:
    raise Terminated(signal_number)


def main() -> None:
    """The console script."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # respect nohup
            signal.signal(number, _terminate)
    cli(prog_name="cpsim")
