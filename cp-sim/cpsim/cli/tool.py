"""`cpsim tool`."""

import click

from cpbase.errors import InputError
from cpsim.build.tools import environment_for
from cpsim.cli.selection import become


@click.command("tool", context_settings={"allow_interspersed_args": False})
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(program: str, arguments: tuple[str, ...]) -> None:
    """Run PROGRAM with cpsim's toolchain first on the path, fetching that if need be.

    It has s390x-cc for guests' programs, gcc, clang, make, mke2fs, mkfs.erofs, debugfs and
    hercules; `cpsim tool bash` gives a shell with them. `cpsim tool cargo` is its Rust.
    """
    environment = environment_for(program)
    try:
        become([program, *arguments], environment)
    except FileNotFoundError:
        raise InputError(f"neither cpsim's toolchain nor your path has {program}") from None
