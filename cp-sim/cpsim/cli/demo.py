"""`cpsim demo`."""

from typing import Any

import click

from cpsim.cli import compare
from cpsim.project import EXAMPLES


@click.command("demo", params=[p for p in compare.command.params if isinstance(p, click.Option)])
@click.pass_context
def command(context: click.Context, /, **options: Any) -> None:
    """Compare none, CMM1, CMMA and both on six Apache servers.

    This is `cpsim compare` on the example demo.toml, from any folder.
    """
    context.invoke(compare.command, file=EXAMPLES / "demo.toml", **options)
