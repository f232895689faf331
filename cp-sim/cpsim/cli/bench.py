"""`cpsim bench`."""

import json
from pathlib import Path

import click

from cpbase.errors import InputError
from cpbase.files import write_whole
from cpsim.benchmark import run, table
from cpsim.benchmark.plan import BRIEF, FIGURES, TARGETS, UNTUNED, Effort, Plan
from cpsim.build import ensure_products, recipes
from cpsim.build.choices import Choices
from cpsim.cli.selection import out_option, progress, set_option
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.config.prose import is_plain_apache
from cpsim.experiment import engines
from cpsim.project import EXAMPLES
from cpsim.results.outputs import BENCHMARK, check_folder

STUDY = EXAMPLES / "ibm-apache.toml"


@click.command("bench")
@click.option(
    "--only",
    type=click.Choice(list(FIGURES), case_sensitive=False),
    multiple=True,
    help="Measure only what this figure needs. May be repeated.",
)
@click.option(
    "--untuned", is_flag=True, help="Measure three programs that cpsim was not tuned on instead."
)
@set_option(help=f"Replace a key of {STUDY.name}, as in servers.count=8. May be repeated.")
@click.option("--brief", is_flag=True, help="Only a few short rounds, to try the benchmark out.")
@click.option(
    "--baseline-qemu",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    metavar="PROGRAM",
    help="Compare with this qemu-system-s390x, and do not build an unpatched one.",
)
@out_option(default="build", show_default=True, help="Write DIR/bench.json.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(
    only: tuple[str, ...],
    untuned: bool,
    overrides: tuple[str, ...],
    brief: bool,
    baseline_qemu: Path | None,
    out: Path,
    as_json: bool,
) -> None:
    """Measure what cpsim costs the host, against the same guest on unpatched QEMU.

    It wants an otherwise idle machine. A figure that misses its target is no failure; a failed
    request is.
    """
    keys = frozenset([*only, *UNTUNED] if untuned else only or TARGETS)
    experiment = load_experiment(STUDY, overrides)
    _check(experiment, keys)
    check_folder(out, BENCHMARK)
    departures = [f"--set {text}" for text in overrides]
    departures += ["--brief"] * brief + ["--baseline-qemu"] * bool(baseline_qemu)
    products = ensure_products()
    if not baseline_qemu and not keys.isdisjoint(run.BASELINE_KEYS):
        baseline_qemu = recipes.stock_qemu(Choices.load()).ensure().directory / "qemu-system-s390x"
    qemu = baseline_qemu and baseline_qemu.absolute()
    plan = Plan(experiment, keys, BRIEF if brief else Effort(), products, qemu, progress)
    result = run.run(plan, departures)
    text = json.dumps(result, indent=1, allow_nan=False)
    write_whole(out / "bench.json", text + "\n")
    click.echo(text if as_json else "\n" + table.render(result))
    progress(f"The result is in {out / 'bench.json'}")


def _check(experiment: Experiment, keys: frozenset[str]) -> None:
    if not is_plain_apache(experiment) or experiment.run.dilation != 1:
        raise InputError(
            "the benchmark measures alike Apache servers in real time; "
            "leave groups, workload.kind and run.dilation as they are"
        )
    if not keys.isdisjoint(run.FULL_SIZE_KEYS):
        engines.checked(experiment)
