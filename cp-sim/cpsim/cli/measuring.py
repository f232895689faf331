"""What the commands that measure share: their options, their output and their exit status."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from cpsim.analysis.outcome import require_trusted
from cpsim.analysis.outputs import result_folder
from cpsim.analysis.schema import Result
from cpsim.config.experiment import Experiment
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


def measure(
    experiments: Sequence[Experiment],
    engine: str,
    out: Path | None,
    show: Callable[[Json], None] = lambda document: None,
    then: Callable[[Result], None] = lambda result: None,
) -> Result:
    """`show` sees the result even if it could not be saved, and `then` even if some runs failed."""
    progress = partial(click.echo, err=True)
    if out is None:
        show(document := runner.run_all(experiments, engine, None, progress))
        return Result.model_validate(document)
    for experiment in experiments:
        runner.ENGINES[engine].check(experiment)  # Before the folder is made.
    with result_folder(out) as folder:

        def save(document: Json, finished: bool) -> None:
            folder.save(runner.to_json(document) + "\n", finished)

        show(document := runner.run_all(experiments, engine, out / "logs", progress, save))
        folder.require_saved()
        progress(f"The result is in {out / 'result.json'}")
        then(result := Result.model_validate(document))
    return result


def measure_and_print(
    experiments: Sequence[Experiment],
    engine: str,
    out: Path | None,
    as_json: bool,
    then: Callable[[Result], None] = lambda result: None,
) -> None:
    def show(document: Json) -> None:
        if as_json:
            click.echo(runner.to_json(document))
        elif document["runs"]:
            click.echo("\n" + table.render(document["runs"], document["notes"]))

    require_trusted([("", measure(experiments, engine, out, show, then))])
