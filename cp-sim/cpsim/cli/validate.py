"""`cpsim validate`."""

from pathlib import Path

import click

from cpsim.analysis.outcome import require_trusted
from cpsim.analysis.outputs import RESULT, check_folder
from cpsim.cli.measuring import measure
from cpsim.config.experiment import load_experiment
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
    # The live runs must keep the model's dilation.
    experiments = [each.with_dilation(each.run.dilation) for each in experiments]
    for experiment in experiments:
        runner.ENGINES["live"].check(experiment)  # The model's turn comes first.
    if out:
        check_folder(out / "live", RESULT)
    results = {}
    for engine in ("model", "live"):
        click.echo(f"On the {engine} engine:", err=True)
        result = results[engine] = measure(experiments, engine, out and out / engine)
        if result.aborted or any(run.problems for run in result.runs):
            require_trusted([(f"{engine}, ", result)])
    live, model = ([run.fields for run in results[engine].runs] for engine in ("live", "model"))
    pairs = list(zip(cases, live, model, strict=True))
    click.echo(
        validation.render([figure for pair in pairs for figure in validation.compare(*pair)])
    )
    for case, *runs in pairs:
        for run in runs:
            for text in run["warnings"]:
                click.echo(f"Note, {case}, {run['engine']}: {text}.")
    require_trusted((f"{engine}, ", result) for engine, result in results.items())
