"""`cpsim image`: make disks that guests IPL from."""

from pathlib import Path
from typing import get_args

import click

from cpbase.errors import InputError
from cpbase.units import parse_size
from cpsim.image.debian import DebianOptions, FileSystem, make_debian
from cpsim.image.files import clone, new_file
from cpsim.image.kit import Kernel, pack_kit

out_option = click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="It must not exist yet.",
)
kernel_option = click.option(
    "--kernel",
    type=click.Choice(get_args(Kernel)),
    default="cpsim",
    show_default=True,
    help="cpsim's, which marks page cache volatile, or the distribution's own.",
)


@click.group("image")
def command() -> None:
    """Make disks that guests IPL from."""


@command.command("debian")
@out_option
@kernel_option
@click.option(
    "--file-system", type=click.Choice(get_args(FileSystem)), default="ext4", show_default=True
)
@click.option("--size", default="4G", metavar="SIZE", show_default=True, help="The file is sparse.")
@click.option(
    "--package",
    "packages",
    multiple=True,
    metavar="NAME",
    help="Install this too. May be repeated, or be a list with commas.",
)
def debian(
    out: Path, kernel: Kernel, file_system: FileSystem, size: str, packages: tuple[str, ...]
) -> None:
    """Install Debian for s390x on a new disk, which is qcow2 if FILE ends in .qcow2."""
    try:
        size_bytes = parse_size(size)
    except ValueError as error:
        raise InputError(f"--size: {error}") from None
    names = tuple(" ".join(packages).replace(",", " ").split())
    make_debian(out, DebianOptions(kernel, file_system, size_bytes, names))
    click.echo(f"{out} is ready. Map it to the minidisk that a guest IPLs, or to servers.image.")


@command.command("clone")
@click.argument("base", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@out_option
def clone_command(base: Path, out: Path) -> None:
    """Make a qcow2 disk that starts as BASE, and holds only its changes.

    BASE must not change from then on.
    """
    clone(base, out)


@command.command("kit")
@out_option
@kernel_option
def kit(out: Path, kernel: Kernel) -> None:
    """Pack the exec agent and cpsim's kernel as a .tar.gz, for a disk that cpsim did not make."""
    with new_file(out) as draft:
        pack_kit(draft, kernel)
