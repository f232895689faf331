"""`cpsim build`."""

from pathlib import Path
from typing import get_args

import click

from cpsim.build.own_trees import Kind, build_tree


@click.command("build")
@click.argument("kind", type=click.Choice(get_args(Kind)))
@click.argument("tree", type=click.Path(path_type=Path))
def command(kind: Kind, tree: Path) -> None:
    """Build the kernel or QEMU in TREE with cpsim's configuration, and print the result's path.

    That path is for CPSIM_KERNEL or CPSIM_QEMU. TREE stays as it is, and another build of it
    compiles only what has changed.
    """
    click.echo(build_tree(kind, tree))
