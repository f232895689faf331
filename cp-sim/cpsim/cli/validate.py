"""`cpsim validate`."""

from pathlib import Path

import click

from cpsim.api import USUAL_MODES
from cpsim.cli.selection import out_option, progress
from cpsim.config.loading import load_experiment
from cpsim.experiment import engines, runner, validation
from cpsim.results.outputs import RESULT, check_folder
from cpsim.results.result import require_trusted
from cpsim.types import ENGINE_NAMES


@click.command("validate")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--case",
    "cases",
    multiple=True,
    default=USUAL_MODES.split(","),
    show_default=True,
    metavar="'MODE [KEY=VALUE]...'",
    help="A mode, and keys of the file to replace for it. May be repeated.",
)
@out_option(help="Keep the results and logs in DIR/live and DIR/model.")
def command(file: Path, cases: tuple[str, ...], out: Path | None) -> None:
    """Run cases of the experiment in FILE on both engines, and print how far they disagree."""
    experiments = [load_experiment(file, f"run.mode={case.strip()}".split()) for case in cases]
    # The live runs must keep the model's dilation.
    experiments = [each.with_dilation(each.run.dilation) for each in experiments]
    for experiment in experiments:
        engines.checked(experiment)  # The model's turn comes first.
    if out:
        check_folder(out / "live", RESULT)
    results = {}
    for engine in reversed(ENGINE_NAMES):
        click.echo(f"On the {engine} engine:", err=True)
        result = results[engine] = runner.run_all(
            experiments, engine, out and out / engine, progress
        )
        if result.aborted or any(run.problems for run in result.runs):
            require_trusted((f"{engine}, ", result))
    pairs = list(zip(cases, results["live"].runs, results["model"].runs, strict=True))
    click.echo(
        validation.render([figure for pair in pairs for figure in validation.compare(*pair)])
    )
    for case, *runs in pairs:
        for run in runs:
            for text in run.warnings:
                click.echo(f"Note, {case}, {run.engine}: {text}.")
    require_trusted(*((f"{engine}, ", result) for engine, result in results.items()))
