"""`cpsim ipl`: boot one kernel or bare-metal image in the foreground."""

from pathlib import Path

import click

from cpbase.units import MIB, parse_size
from cpsim.ipl import hercules, qemu
from cpsim.spec import MAX_CPUS, GuestSpec

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _storage_bytes(text: str) -> int:
    size = parse_size(text)
    if size < 16 * MIB or size % MIB:
        raise ValueError(f"{text} is not a whole number of megabytes, from 16M up")
    return size


@click.command("ipl")
@click.argument("image", type=_FILE, required=False)
@click.option(
    "--on",
    "machine",
    type=click.Choice(["qemu", "hercules"], case_sensitive=False),
    default="qemu",
    show_default=True,
    help="QEMU under CP, or Hercules, which has no CP and no ESSA.",
)
@click.option("--storage", type=_storage_bytes, default="256M", show_default=True, metavar="SIZE")
@click.option("--cpus", type=click.IntRange(1, MAX_CPUS), default=1, show_default=True)
@click.option("--initrd", type=_FILE)
@click.option(
    "--append", "parameters", multiple=True, metavar="TEXT", help="Add to the kernel's parameters."
)
@click.option(
    "--write-config",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="With --on hercules: boot nothing, but write all that Hercules needs to DIR.",
)
def command(
    image: Path | None,
    machine: str,
    storage: int,
    cpus: int,
    initrd: Path | None,
    parameters: tuple[str, ...],
    write_config: Path | None,
) -> None:
    """Boot IMAGE, by default the built kernel, with its console on this terminal.

    Linux gets the built root image, and ends with `poweroff` or Ctrl-]. A bare-metal image runs
    until it stops, or until Ctrl-C.
    """
    guest = GuestSpec(
        "GUEST", storage, cpus=cpus, kernel=image, initrd=initrd, parameters=parameters
    )
    if machine == "hercules":
        hercules.ipl(guest, write_config)
        if write_config:
            click.echo(f"Start it in {write_config} with: cpsim tool hercules -f hercules.cnf")
    elif write_config:
        raise click.UsageError("--write-config needs --on hercules.")
    else:
        qemu.ipl(guest)
