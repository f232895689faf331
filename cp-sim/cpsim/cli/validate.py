"""`cpsim validate`."""

from functools import partial
from pathlib import Path

import click

from cpsim.analysis.outputs import RESULT, check_folder
from cpsim.config.experiment import load_experiment
from cpsim.errors import RunError
from cpsim.experiment import runner, validation

CASES = ("none", "cmm1", "cmma", "both")


@click.command("validate")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--case",
    "cases",
    multiple=True,
    default=CASES,
    show_default=True,
    metavar="'MODE [KEY=VALUE]...'",
    help="A mode, and keys of the file to replace for it. May be repeated.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep the results and logs in DIR/live and DIR/model.",
)
def command(file: Path, cases: tuple[str, ...], out: Path | None) -> None:
    """Run cases of the experiment in FILE on both engines, and print how far they disagree."""
    experiments = [load_experiment(file, f"run.mode={case.strip()}".split()) for case in cases]
    for experiment in experiments:
        runner.ENGINES["live"].check(experiment)  # The model's turn comes first.
    if out:
        check_folder(out / "live", RESULT)
    results = {}
    for engine in ("model", "live"):
        click.echo(f"On the {engine} engine:", err=True)
        progress = partial(click.echo, err=True)
        results[engine] = runner.run_all(experiments, engine, out and out / engine, progress)
        if failures := runner.failures(results[engine]):
            raise RunError("\n  ".join([f"not every {engine} run succeeded:", *failures]))
    pairs = list(zip(cases, results["live"]["runs"], results["model"]["runs"], strict=True))
    click.echo(
        validation.render([figure for pair in pairs for figure in validation.compare(*pair)])
    )
    for case, *runs in pairs:
        for run in runs:
            for text in run["warnings"]:
                click.echo(f"Note, {case}, {run['engine']}: {text}.")
