"""`cpsim report`."""

from pathlib import Path

import click

from cpsim.cli.selection import out_option
from cpsim.results.reading import read_result, result_file
from cpsim.results.summary import markdown


@click.command("report")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@out_option(help="Write the report here, and not beside the result.")
@click.option(
    "--markdown", "as_markdown", is_flag=True, help="Write nothing; print tables instead."
)
@click.option(
    "--figure",
    "keys",
    multiple=True,
    metavar="KEY",
    help="A column for --markdown, such as tx_per_s. May be repeated.",
)
def command(directory: Path, out: Path | None, as_markdown: bool, keys: tuple[str, ...]) -> None:
    """Draw the result in DIR as report.html, with CSV and SVG files beside it."""
    if (out and as_markdown) or (keys and not as_markdown):
        raise click.UsageError("--figure needs --markdown, which prints and so takes no --out.")
    result = read_result(directory)
    if as_markdown:
        click.echo(markdown(result, keys))
        return
    from cpsim.report.page import write_report  # Jinja would slow down --help and errors.

    page = write_report(result, out or result_file(directory).parent)
    click.echo(f"The report is {page}")
