"""What the commands that measure share: their options, their output and their exit status."""

from collections.abc import Callable
from pathlib import Path

import click

from cpsim.cli.selection import engine_option, out_option, set_option
from cpsim.results import table
from cpsim.results.result import Result

_OPTIONS = (
    click.argument("file", type=click.Path(path_type=Path)),
    engine_option(default="live"),
    set_option(),
    out_option(help="Write DIR/result.json, and keep the logs in DIR/logs."),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
)


def measuring_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def show(as_json: bool, result: Result) -> None:
    if as_json:
        click.echo(result.to_json())
    elif result.runs:
        click.echo("\n" + table.render(result))
