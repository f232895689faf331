"""`cpsim capacity`."""

from pathlib import Path

import click

from cpsim.capacity.answer import USUAL_MODES, Question, answer
from cpsim.cli.selection import out_option, progress, set_option
from cpsim.config.modes import parse_modes
from cpsim.results.outputs import CAPACITY, check_folder, default_folder


@click.command("capacity")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--grow",
    required=True,
    metavar="GROUP",
    help="The group whose count is searched for. Without groups it is `servers`.",
)
@click.option("--modes", default=USUAL_MODES, show_default=True, metavar="A,B", help="The modes.")
@click.option(
    "--goal",
    "goals",
    multiple=True,
    metavar="GROUP.p95=200ms",
    help="Also p50, p99 and rate=80%. Default: each group keeps 90% of its rate in ample storage.",
)
@set_option()
@out_option(help="Write DIR/report.html and DIR/capacity.json.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(
    file: Path,
    grow: str,
    modes: str,
    goals: tuple[str, ...],
    overrides: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """Find on the model how many guests fit in each mode, and what runs out first.

    The answer is a range over all that FILE only assumes.
    """
    question = Question.read(file, overrides, grow, parse_modes(modes), goals)
    folder = out or default_folder(file, ["capacity", grow, modes, goals, overrides])
    check_folder(folder, CAPACITY)
    found = answer(question, progress)

    from cpsim.capacity import presenting  # Jinja would slow down --help and errors.

    click.echo(presenting.as_json(found) if as_json else presenting.as_text(found))
    progress(f"The report is {presenting.write_report(found, folder)}")
