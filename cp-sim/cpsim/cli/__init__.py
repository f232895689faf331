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

# Each command, with its line in `cpsim --help` and the example in its own help. The module of that
# name in this package has the click command as `command`. It is imported on use, so that neither
# --help nor a quick command pays for the others.
# fmt: off
COMMANDS = {
    "ab": ("Measure two sides, and say whether the second is worse.",
        "cpsim ab configs/regress.toml --a CPSIM_KERNEL=old/kernel --b CPSIM_KERNEL=new/kernel"),
    "bench": ("Measure what cpsim costs the host.", "cpsim bench --only one_guest_cpu_ratio"),
    "build": ("Build a kernel or QEMU from a tree of yours.", "cpsim build kernel ~/linux"),
    "capacity": ("Find on the model how many guests fit.",
        "cpsim capacity configs/capacity.toml --grow web --modes none,cmma"),
    "check": ("Compare a result with a baseline.",
        "cpsim check results/new --baseline results/old"),
    "compare": ("Measure a file in several modes, and write a report.",
        "cpsim compare configs/demo.toml --modes none,cmma --out results/new"),
    "completion": ("Print a shell's completion script.", "cpsim completion bash >> ~/.bashrc"),
    "config": ("Check configuration files without starting anything.",
        "cpsim config show configs/site/user.direct"),
    "conformance": ("Test ESSA, DIAGNOSE, IUCV and resets from inside a guest.",
        "cpsim conformance essa-table"),
    "console": ("Attach to a guest's console.", "cpsim console LINUX01"),
    "copy": ("Copy files to or from a guest.", "cpsim copy data.csv LINUX01:/root"),
    "cp": ("Run a CP command.", "cpsim cp 'INDICATE LOAD'"),
    "demo": ("Compare four modes on six Apache servers.", "cpsim demo --engine model"),
    "doctor": ("Say what is wrong with this machine, and how to fix it.", "cpsim doctor"),
    "down": ("Stop a system.", "cpsim down --within 10"),
    "exec": ("Run a command in a guest.", "cpsim exec LINUX01 -- free -m"),
    "image": ("Make disks that guests IPL from.", "cpsim image debian --out debian.img"),
    "import": ("Make an experiment from a real system's transcripts.",
        "cpsim import cp.txt web01-meminfo.txt --out site.toml"),
    "init": ("Copy the example configurations, to edit.", "cpsim init my-experiments"),
    "ipl": ("Boot one kernel or image on this terminal.", "cpsim ipl --storage 128M"),
    "kvm-host": ("Run a command on an emulated s390x host with KVM.",
        "cpsim kvm-host cpsim conformance --accelerator kvm"),
    "lab": ("Serve the classroom to a browser, or write it as files.", "cpsim lab --out site"),
    "lesson": ("List the lessons, or run one.", "cpsim lesson balloon --answer a"),
    "policy": ("Try MOM policies without starting anything.",
        "cpsim policy eval my.policy --sample sample.json"),
    "report": ("Draw a result, or print it as Markdown.", "cpsim report results/new"),
    "run": ("Measure a file in one mode.",
        "cpsim run configs/demo.toml --mode cmma --set servers.count=4"),
    "setup": ("Fetch and build what is missing.", "cpsim setup --export classroom.tar.gz"),
    "ssh": ("Log in to a guest with OpenSSH.", "cpsim ssh LINUX01 -- uname -r"),
    "sweep": ("Measure a file over modes and the values of any keys.",
        "cpsim sweep configs/demo.toml --modes cmma --vary servers.count=2,4"),
    "tool": ("Run one of cpsim's compilers or disk tools.",
        "cpsim tool s390x-cc -static -o hello hello.c"),
    "top": ("Watch a running system's memory, and operate it.",
        "cpsim up configs/demo.toml --engine model && cpsim top"),
    "torture": ("Check that no guest loses a byte.", "cpsim torture --mode cmma+ksm --seconds 60"),
    "up": ("Start a system in the background.", "cpsim up configs/site/user.direct"),
    "validate": ("Print how far the two engines disagree.",
        "cpsim validate configs/validate.toml --case none --case cmma"),
}
# fmt: on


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
        command.short_help, example = COMMANDS[cmd_name]
        for each in (command, *getattr(command, "commands", {}).values()):
            each.epilog = f"\b\nExample:\n  {example}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, COMMANDS[name][0]) for name in self.list_commands(ctx)])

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
