"""A result's points with their confidence intervals: as JSON, as text and as Markdown."""

from collections.abc import Iterator, Sequence

from rich.table import Table

from cpbase.errors import InputError
from cpsim.results import figures
from cpsim.results.figures import PROVENANCE, Figure
from cpsim.results.points import Point, cases_of, figures_of, is_dilated, points_of, shown_figures
from cpsim.results.result import Result
from cpsim.results.schema import Run
from cpsim.results.table import escaped, grid, markdown_table, plain_lines, remarks
from cpsim.types import Json

WIDTH = 160
DILATION = Figure(
    "dilation", "Dilation", "", lambda run: run.config.run.dilation, column="dilation"
)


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
    return "\n".join([*lines, "", *dict.fromkeys(_remarks(result))])


def markdown(result: Result, keys: Sequence[str]) -> str:
    """A table for each case, of the figures with these keys, or else of those of `render`."""
    known = {each.key: each for each in (*figures.CATALOGUE, *figures.found_in(result.runs))}
    if unknown := [key for key in keys if key not in known]:
        raise InputError(f"there is no figure {unknown[0]!r}; choose from {', '.join(known)}")
    paragraphs = []
    for points in cases_of(result.runs):
        first, usual = points[0].first, [each for each in shown_figures(points) if each.column]
        shown = [DILATION] * is_dilated(points) + ([known[key] for key in keys] or usual)
        headings = ["Mode", *first.sweep.varied, *(each.full_title for each in shown)]
        case = f": {first.sweep.case}" if first.sweep.case else ""
        paragraphs.append(escaped(f"{PROVENANCE[first.engine].title()} figures{case}"))
        paragraphs.append(markdown_table(headings, _rows(points, shown)))
    aborted = (f"Aborted, {lost.name}: {lost.error}." for lost in result.aborted)
    listed = (f"- {escaped(text)}" for text in dict.fromkeys([*aborted, *_remarks(result)]))
    return "\n\n".join([*paragraphs, "\n".join(listed)]).rstrip()


def _table(points: list[Point], shown: list[Figure]) -> Table:
    columns = {figure.column: figure for figure in shown if figure.column}
    return grid(
        ["mode", *points[0].first.sweep.varied, *columns], _rows(points, [*columns.values()])
    )


def _rows(points: list[Point], shown: list[Figure]) -> Iterator[list[str]]:
    modes = [point.first.mode for point in points]
    for point in sorted(points, key=lambda point: modes.index(point.first.mode)):
        run = point.first
        yield [point.marked(run.mode), *run.sweep.varied.values(), *map(point.cell, shown)]


def _remarks(result: Result) -> Iterator[str]:
    if any(run.sweep.repeat > 1 for run in result.runs):
        yield "Figures are means of the repeats, with 95% confidence intervals."
    if is_dilated(points_of(result.runs)):
        yield "Equivalent tx/s is tx/s times the dilation; the other figures are by the clock."
    for lost in result.skipped:
        yield f"Skipped, {lost.name}: {lost.error}."
    yield from remarks(result)
