"""`cpsim setup`."""

from pathlib import Path

import click

from cpsim import kvm_host
from cpsim.build import cache_directory, ensure_products
from cpsim.build.bundle import export_bundle, import_bundle
from cpsim.build.cache import file_digest
from cpsim.build.choices import Choices
from cpsim.build.sources import KERNEL_SERIES, QEMU_SERIES
from cpsim.build.toolchain import check_host


@click.command("setup")
@click.option(
    "--mirror", metavar="URL", help="A Debian mirror, in place of those in apt's settings."
)
@click.option("--qemu-source", metavar="SUITE|TARBALL", help=f"Where to get QEMU {QEMU_SERIES}.")
@click.option(
    "--kernel-source", metavar="SUITE|TARBALL", help=f"Where to get Linux {KERNEL_SERIES}."
)
@click.option(
    "--export",
    "destination",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write all that was built to FILE, for other machines.",
)
@click.option(
    "--import",
    "bundle",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take it all from such a FILE, and build nothing.",
)
@click.option(
    "--export-s390x",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also cross-build cpsim into this new folder, for an s390x host.",
)
def command(
    mirror: str | None,
    qemu_source: str | None,
    kernel_source: str | None,
    destination: Path | None,
    bundle: Path | None,
    folder: Path | None,
) -> None:
    """Fetch and build what is missing, into your cache. It needs no root.

    An interrupted build goes on from where it stopped. The choice of mirror and sources is
    remembered for later commands; the value `default` forgets one.
    """
    if bundle and (qemu_source or kernel_source):
        raise click.UsageError("--import brings its own QEMU and kernel; leave out their sources")
    if folder and folder.exists():
        raise click.UsageError(f"{folder} exists already; name a new folder")
    check_host()
    remembered = Choices.load()
    choices = remembered.changed(mirror, qemu_source, kernel_source)
    if choices != remembered:
        choices.save()
    if bundle:
        import_bundle(bundle)
        click.echo(f"Imported {bundle}, with SHA-256 {file_digest(bundle)}")
    if destination:
        export_bundle(destination)
        click.echo(f"Exported {destination}, with SHA-256 {file_digest(destination)}")
    if folder:
        kvm_host.install(folder, choices)
        click.echo(f"Exported {folder}; on the s390x host, run its bin/cpsim")
    products = ensure_products()
    click.echo(f"Everything is built, in {cache_directory()}")
    for name, version in products.versions.items():
        click.echo(f"  {name:11} {version}")
