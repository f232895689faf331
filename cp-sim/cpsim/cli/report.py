"""`cpsim report`."""

from pathlib import Path

import click

from cpsim.cli.selection import out_option
from cpsim.results.reading import read_result, result_file


@click.command("report")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@out_option(help="Write the report here, and not beside the result.")
def command(directory: Path, out: Path | None) -> None:
    """Draw the result in DIR as report.html, with CSV and SVG files beside it."""
    result = read_result(directory)
    from cpsim.report.page import write_report  # matplotlib would slow down --help and errors.

    page = write_report(result, out or result_file(directory).parent)
    click.echo(f"The report is {page}")
