"""What the commands that measure share: their options, their output and their exit status."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from cpsim.config.experiment import Experiment
from cpsim.errors import RunError
from cpsim.experiment import runner, table
from cpsim.types import Json

_OPTIONS = (
    click.argument("file", type=click.Path(path_type=Path)),
    click.option(
        "--engine",
        type=click.Choice(list(runner.ENGINES), case_sensitive=False),
        default="live",
        show_default=True,
        help="What runs the guests.",
    ),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY=VALUE",
        help="Replace a key of the file, as in servers.count=8. May be repeated.",
    ),
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Write DIR/result.json, and keep the logs in DIR/logs.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
)


def measuring_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def measure_and_print(
    experiments: Sequence[Experiment],
    engine: str,
    out: Path | None,
    as_json: bool,
    then: Callable[[Json], None] = lambda result: None,
) -> None:
    """`then` sees the result even if some runs failed."""
    result = runner.run_all(experiments, engine, out, lambda text: click.echo(text, err=True))
    if as_json:
        click.echo(runner.to_json(result))
    elif result["runs"]:
        click.echo("\n" + table.render(result["runs"]))
    if out:
        click.echo(f"The result is in {out / 'result.json'}", err=True)
    then(result)
    if failures := runner.failures(result):
        raise RunError("\n  ".join(["not every run succeeded:", *failures]))
