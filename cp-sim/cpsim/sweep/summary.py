"""A sweep's points with their confidence intervals, as JSON and as text."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from cpsim.results import figures
from cpsim.results.figures import PROVENANCE, Figure
from cpsim.results.points import Point, cases_of, figures_of, is_dilated, points_of, shown_figures
from cpsim.results.result import Result
from cpsim.results.schema import Run
from cpsim.results.table import plain_lines, remarks
from cpsim.types import Json

WIDTH = 160
DILATION = Figure("dilation", "", "", lambda run: run.config.run.dilation, column="dilation")


def summarise(runs: Sequence[Run]) -> list[Json]:
    return [_entry(point) for point in points_of(runs)]


def _entry(point: Point) -> Json:
    place = point.first.sweep
    entry: Json = {"case": place.case, "mode": point.first.mode, "varied": place.varied}
    entry["repeats"] = len(point.runs)
    entry["trusted"] = point.trusted
    for figure in figures_of([point]):
        mean = point.mean(figure.of)
        entry[figure.key] = {"mean": mean.value, "ci95": mean.margin} if mean else None
    return entry


def render(result: Result) -> str:
    lines = []
    for points in cases_of(result.runs):
        first = points[0].first
        title = f"\n{first.sweep.case or 'Sweep'} ({PROVENANCE[first.engine]})"
        own = [each for each in shown_figures(points) if each in figures.CATALOGUE]
        lines += plain_lines(WIDTH, title, _table(points, [DILATION] * is_dilated(points) + own))
        for group in first.groups:
            table = _table(points, figures.of_each_group(group.name))
            lines += plain_lines(WIDTH, f"\nGroup {group.name}", table)
    return "\n".join([*lines, *dict.fromkeys(_remarks(result))])


def _table(points: list[Point], shown: list[Figure]) -> Table:
    columns = {figure.column: figure for figure in shown if figure.column}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("mode", overflow="fold")
    for heading in (*points[0].first.sweep.varied, *columns):
        table.add_column(heading, justify="right", overflow="fold")
    modes = [point.first.mode for point in points]
    for point in sorted(points, key=lambda point: modes.index(point.first.mode)):
        values = point.first.sweep.varied.values()
        table.add_row(point.marked(point.first.mode), *values, *map(point.cell, columns.values()))
    return table


def _remarks(result: Result) -> Iterator[str]:
    yield ""
    if any(run.sweep.repeat > 1 for run in result.runs):
        yield "Figures are means of the repeats, with 95% confidence intervals."
    if is_dilated(points_of(result.runs)):
        yield "Equivalent tx/s is tx/s times the dilation; the other figures are by the clock."
    for lost in result.skipped:
        yield f"Skipped, {lost.name}: {lost.error}."
    yield from remarks(result)
