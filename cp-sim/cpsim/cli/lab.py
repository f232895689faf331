"""`cpsim lab`."""

from contextlib import suppress
from pathlib import Path

import click

from cpsim.cli.selection import out_option
from cpsim.lab import site

USUAL_PORT = 8390


@click.command("lab")
@out_option(help="Write the lab here as static files for any web host, and serve nothing.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"Listen on this port and not on {USUAL_PORT}. 0 takes any that is free.",
)
def command(out: Path | None, port: int | None) -> None:
    """Serve the classroom to a browser on this machine, until Ctrl-C.

    The page runs CP, VMRM and modelled guests by itself, and loads nothing from elsewhere.
    """
    if out:
        if port is not None:
            raise click.UsageError("--out serves nothing, so it takes no --port.")
        site.write_site(out)
        click.echo(f"The lab is in {out}. Put that folder on a web host, and send its address.")
        return
    with site.server(site.ensure_site(), USUAL_PORT if port is None else port) as server:
        click.echo(f"The lab is at http://{site.LOOPBACK}:{server.server_port}/ until Ctrl-C.")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
