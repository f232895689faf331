"""The `cpsim` command: the table of subcommands, and how failures and signals end it."""

import importlib
import os
import signal
import sys
from types import FrameType
from typing import Any

import click

from cpbase.errors import CpsimError
from cpsim import __version__

# Each command, and the example in its help. The module of that name in this package has the click
# command as `command`. It is imported on use, so that a quick command does not pay for the others.
COMMANDS = {
    "bench": "cpsim bench --only one_guest_cpu_ratio",
    "check": "cpsim check results/new --baseline results/old",
    "compare": "cpsim compare configs/demo.toml --modes none,cmma --out results/new",
    "completion": "cpsim completion bash >> ~/.bashrc",
    "config": "cpsim config show configs/site/user.direct",
    "conformance": "cpsim conformance essa-table",
    "console": "cpsim console LINUX01",
    "cp": "cpsim cp 'INDICATE LOAD'",
    "demo": "cpsim demo --engine model",
    "doctor": "cpsim doctor",
    "down": "cpsim down --within 10",
    "exec": "cpsim exec LINUX01 -- free -m",
    "init": "cpsim init my-experiments",
    "ipl": "cpsim ipl --storage 128M",
    "lesson": "cpsim lesson balloon --answer a",
    "policy": "cpsim policy eval my.policy --sample sample.json",
    "report": "cpsim report results/new",
    "run": "cpsim run configs/demo.toml --mode cmma --set servers.count=4",
    "setup": "cpsim setup --export classroom.tar.gz",
    "sweep": "cpsim sweep configs/demo.toml --modes cmma --vary servers.count=2,4",
    "top": "cpsim up configs/demo.toml --engine model && cpsim top",
    "torture": "cpsim torture --mode cmma+ksm --seconds 60",
    "up": "cpsim up configs/site/user.direct",
    "validate": "cpsim validate configs/validate.toml --case none --case cmma",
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
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        for each in (command, *getattr(command, "commands", {}).values()):
            each.epilog = f"\b\nExample:\n  {COMMANDS[cmd_name]}"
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
@click.pass_context
def cli(context: click.Context) -> None:
    """Run real s390x Linux guests under a CP that overcommits memory as z/VM does.

    Exit status: 0 done, 1 a run or check failed, 2 bad usage or input, 3 a measurement
    that cannot be trusted.
    """
    if os.environ.get("NO_COLOR"):
        context.color = False


def _terminate(signal_number: int, _frame: FrameType | None) -> None:
    raise Terminated(signal_number)


def main() -> None:
    """The console script."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # respect nohup
            signal.signal(number, _terminate)
    cli(prog_name="cpsim")
