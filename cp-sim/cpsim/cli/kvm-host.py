"""`cpsim kvm-host`."""

import sys
from pathlib import Path

import click

from cpsim import kvm_host


@click.command("kvm-host", context_settings={"allow_interspersed_args": False})
@click.option(
    "--copy-in",
    "inputs",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder that the command needs. May be repeated.",
)
@click.option(
    "--copy-out",
    "outputs",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file or folder that the command makes, to fetch back. May be repeated.",
)
@click.option("--stock-kernel", is_flag=True, help="Boot a host without cpsim's KVM patches.")
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True)
def command(
    inputs: tuple[Path, ...], outputs: tuple[Path, ...], stock_kernel: bool, words: tuple[str, ...]
) -> None:
    """Run COMMAND on an s390x host with KVM and cpsim, emulated by Hercules.

    Passes on the command's exit status. All else that it writes is lost with the host.
    """
    sys.exit(kvm_host.run(words, inputs, outputs, stock_kernel))
