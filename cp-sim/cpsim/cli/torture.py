"""`cpsim torture`: try to make a guest lose a byte."""

import json
import sys
from typing import get_args

import click

from cpsim.cli.selection import accelerator_option, progress
from cpsim.config.modes import Mode
from cpsim.image.debian import FileSystem
from cpsim.spec import Accelerator, Level
from cpsim.torture.mechanisms import DEFAULT_MODE
from cpsim.torture.run import Injection, torture

YEAR_S = 365 * 24 * 3600


@click.command("torture")
@click.option(
    "--mode",
    default=DEFAULT_MODE.name,
    show_default=True,
    metavar="MODE",
    help="The mechanisms to try, joined with +. The run fails if one of them never acts.",
)
@click.option(
    "--seconds",
    type=click.IntRange(1, YEAR_S),
    default=60,
    show_default=True,
    metavar="N",
    help="How long to run, once the guests are up.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=1,
    show_default=True,
    metavar="S",
    help="Chooses the operations, the balloon sizes, the IPLs and CP's delays.",
)
@click.option(
    "--inject",
    type=click.Choice(["drop-stable"]),
    help="Make CP throw away stable pages. The run must then fail.",
)
@click.option(
    "--file-system",
    type=click.Choice(get_args(FileSystem)),
    default="ext4",
    show_default=True,
    help="Of the disks that the guests write. XFS needs the kernel for distributions.",
)
@click.option(
    "--level",
    type=click.Choice(get_args(Level)),
    default="5.4",
    show_default=True,
    help="Which z/VM's way of paging CP has.",
)
@accelerator_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    mode: str,
    seconds: int,
    seed: int,
    inject: Injection | None,
    file_system: FileSystem,
    level: Level,
    accelerator: Accelerator,
    as_json: bool,
) -> None:
    """Check that no guest loses a byte while CP discards all that it may.

    Two guests with two CPUs each verify data through every way to reach a page, under heavy paging,
    while balloons move, guests re-IPL and files are rewritten. Any corruption, oops or stall gives
    exit status 1.
    """
    report = torture(
        seconds, seed, inject, progress, Mode.parse(mode), file_system, level, accelerator
    )
    click.echo(json.dumps(report.document(), indent=2) if as_json else "\n".join(report.lines()))
    sys.exit(0 if report.passed else 1)
