"""`cpsim sweep`."""

from contextlib import ExitStack
from pathlib import Path

import click

from cpbase.errors import InputError
from cpsim.cli.measuring import measuring_options
from cpsim.config.cases import Case, read_cases
from cpsim.config.modes import MODE_NAMES, parse_modes
from cpsim.host import host_processors
from cpsim.results import summary
from cpsim.results.outputs import default_folder, result_folder
from cpsim.results.result import require_trusted
from cpsim.sweep import prediction
from cpsim.sweep.driver import Sweep
from cpsim.sweep.jobs import plan
from cpsim.types import EngineName


@click.command("sweep")
@click.option(
    "--modes",
    metavar="A,B",
    help=f"Modes, from {', '.join(MODE_NAMES)}. Default: the file's run.mode.",
)
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=V1,V2",
    help="Values of a key, as in servers.count=8,16. Several of these give every combination.",
)
@click.option(
    "--cases",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Several sweeps in one, from a file, in place of --modes and --vary.",
)
@click.option(
    "--repeats",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Runs of each point. Two or more give confidence intervals.",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    help="Modelled runs at once. Default: one for each processor.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--fresh", is_flag=True, help="Measure again what an earlier sweep saved.")
@click.option(
    "--with-model", is_flag=True, help="Also run each point on the model, and print both rates."
)
@measuring_options
def command(
    file: Path,
    modes: str | None,
    vary: tuple[str, ...],
    cases: Path | None,
    repeats: int,
    jobs: int | None,
    scheduler: str | None,
    fresh: bool,
    with_model: bool,
    engine: EngineName,
    overrides: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """Measure FILE over modes and the values of any keys.

    After an interruption, the same command goes on where it stopped.
    """
    if with_model and engine != "live":
        raise InputError("--with-model goes with live runs; leave out it or --engine model")
    planned = plan(file, overrides, _cases(cases, modes, vary), repeats)
    points = [job.name if job.obstacle(engine) else job.experiment.resolved() for job in planned]
    directory = out or default_folder(file, ["sweep", engine, *points])
    sweep = Sweep(planned, engine, directory, _processes(engine, jobs), scheduler)
    beside = Sweep(planned, "model", directory / "model", _processes("model", None))
    if with_model:
        _check_prediction(beside)
    sweep.check()
    sweeps = [sweep, beside] if with_model else [sweep]
    with ExitStack() as held:
        folders = [held.enter_context(result_folder(each.out)) for each in sweeps]
        results = {"": (result := sweep.run(folders[0], fresh))}
        click.echo(result.to_json() if as_json else summary.render(result))
        folders[0].require_saved()
        if with_model:
            click.echo("On the model engine:", err=True)
            beside.jobs = sweep.jobs  # They may have been dilated.
            predicted = results["on the model, "] = beside.run(folders[1], fresh)
            click.echo(prediction.render(result, predicted), err=as_json)
            folders[1].require_saved()
        click.echo(f"The result is in {directory}; `cpsim report` draws it.", err=True)
        require_trusted(*results.items(), advice="; the same command retries them")
        for each in sweeps if out is None else ():
            each.discard_points()


def _check_prediction(sweep: Sweep) -> None:
    try:
        sweep.check()
    except InputError as error:
        raise InputError(f"{error}\nThat is for --with-model; leave it out to run live.") from None


def _cases(path: Path | None, modes: str | None, vary: tuple[str, ...]) -> list[Case]:
    if path is None:
        if modes is not None:
            parse_modes(modes)
        return [Case(modes=modes, vary=vary)]
    if modes or vary:
        raise InputError("--cases names its own modes and keys; leave out --modes and --vary")
    return read_cases(path)


def _processes(engine: EngineName, jobs: int | None) -> int:
    if engine == "model":
        return jobs or host_processors()
    if jobs and jobs > 1:
        raise InputError("live runs at once would disturb each other; leave out --jobs")
    return 1
