"""A result's points with their confidence intervals: as JSON, as text and as Markdown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.table import Table

from cpbase.errors import InputError
from cpsim.results import figures
from cpsim.results.conclusion import Ranking
from cpsim.results.figures import PROVENANCE, Figure
from cpsim.results.points import Point, cases_of, figures_of, is_dilated, points_of, shown_figures
from cpsim.results.result import Result
from cpsim.results.schema import Run
from cpsim.results.table import escaped, grid, markdown_table, plain_lines, remarks
from cpsim.types import Json

WIDTH = 200
WINNERS = "The fastest modes, and the first one's lead over the rest"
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
        if winners := _winners(points):
            lines += plain_lines(WIDTH, f"\n{WINNERS}", grid(*winners, names=len(winners[0])))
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
        if winners := _winners(points):
            paragraphs += [WINNERS, markdown_table(*winners, names=len(winners[0]))]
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


def _winners(points: list[Point]) -> tuple[list[str], list[list[str]]] | None:
    """The headings and rows of a map, for a case with several modes that varies two keys."""
    keys = list(points[0].first.sweep.varied)
    modes = len({point.first.mode for point in points})
    if len(keys) != 2 or modes < 2:
        return None
    places: defaultdict[str, dict[str, list[Point]]] = defaultdict(dict)
    for point in points:
        row, column = point.first.sweep.varied.values()
        places[row].setdefault(column, []).append(point)
    columns = list(dict.fromkeys(column for row in places.values() for column in row))

    def cell(rivals: Sequence[Point]) -> str:
        lacking = f" (of {len(rivals)} modes)" * (len(rivals) < modes)
        return Ranking.of(rivals).brief + lacking if len(rivals) > 1 else "-"

    rows = [[name, *(cell(row.get(each, ())) for each in columns)] for name, row in places.items()]
    return [keys[0], *(f"{keys[1]}={column}" for column in columns)], rows


def _remarks(result: Result) -> Iterator[str]:
    if any(run.sweep.repeat > 1 for run in result.runs):
        yield "Figures are means of the repeats, with 95% confidence intervals."
    if is_dilated(points_of(result.runs)):
        yield "Equivalent tx/s is tx/s times the dilation; the other figures are by the clock."
    for lost in result.skipped:
        yield f"Skipped, {lost.name}: {lost.error}."
    yield from remarks(result)
