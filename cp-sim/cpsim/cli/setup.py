"""`cpsim setup`."""

import click

from cpsim.build import cache_directory, ensure_products
from cpsim.build.choices import Choices
from cpsim.build.sources import KERNEL_SERIES, QEMU_SERIES


@click.command("setup")
@click.option("--mirror", metavar="URL", help="A Debian mirror, in place of the one that apt uses.")
@click.option("--qemu-source", metavar="SUITE|TARBALL", help=f"Where to get QEMU {QEMU_SERIES}.")
@click.option(
    "--kernel-source", metavar="SUITE|TARBALL", help=f"Where to get Linux {KERNEL_SERIES}."
)
def command(mirror: str | None, qemu_source: str | None, kernel_source: str | None) -> None:
    """Build what is missing into your cache.

    An interrupted build goes on from where it stopped. Options are remembered for later
    commands; the value `default` forgets one.
    """
    remembered = Choices.load()
    choices = remembered.changed(mirror, qemu_source, kernel_source)
    if choices != remembered:
        choices.save()
    products = ensure_products()
    click.echo(f"Everything is built, in {cache_directory()}")
    for name, version in products.versions.items():
        click.echo(f"  {name:11} {version}")
