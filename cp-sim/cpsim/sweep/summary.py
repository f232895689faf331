"""A sweep's points with their confidence intervals, as JSON and as text."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from cpsim.analysis import figures
from cpsim.analysis.figures import PROVENANCE, Point, cases_of, figures_of, is_dilated, points_of
from cpsim.analysis.schema import Result, Run, describe
from cpsim.experiment.table import plain_lines
from cpsim.types import Json

WIDTH = 160
COLUMNS = {
    "tx/s": figures.RATE,
    "CPU %": figures.PROCESSOR,
    "paging MiB": figures.PAGING_SPACE,
    "p99 ms": figures.TAIL,
}
MEMORY_COLUMNS = {
    "guests MiB": figures.GUEST_MEMORY,
    "CP pages/s": figures.HOST_PAGING,
    "swap pages/s": figures.GUEST_SWAPPING,
    "MiB/s": figures.THROUGHPUT,
    "first ms/MiB": figures.FIRST_TOUCH,
    "again ms/MiB": figures.RETOUCH,
    "ballooned MiB": figures.BALLOONED,
    "freed MiB": figures.FREED,
}
GROUP_COLUMNS = dict(
    zip(figures.OF_EACH_GROUP, ("tx/s", "p50 ms", "p99 ms", "resident MiB"), strict=True)
)
DILATED_COLUMNS = {
    "dilation": figures.Figure("dilation", "", "", lambda run: run.config.run.dilation),
    "equivalent tx/s": figures.EQUIVALENT_RATE,
}


def summarise(runs: Sequence[Json]) -> list[Json]:
    return [_entry(point) for point in points_of(map(Run.model_validate, runs))]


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
        lines += plain_lines(WIDTH, title, _table(points, _columns(points)))
        for group in first.groups:
            prefix = f"groups.{group.name}."
            own = (each for each in figures.of_groups(points) if each.key.startswith(prefix))
            columns = {GROUP_COLUMNS[each.key.removeprefix(prefix)]: each for each in own}
            lines += plain_lines(WIDTH, f"\nGroup {group.name}", _table(points, columns))
    return "\n".join([*lines, *dict.fromkeys(_remarks(result))])


def _columns(points: list[Point]) -> dict[str, figures.Figure]:
    columns = DILATED_COLUMNS | COLUMNS if is_dilated(points) else COLUMNS
    present = {name: f for name, f in MEMORY_COLUMNS.items() if any(p.value(f.of) for p in points)}
    if "ballooned MiB" in present:  # That nothing was freed is a finding.
        present["freed MiB"] = figures.FREED
    if len(points[0].first.groups) > 1:
        columns = {name: figure for name, figure in columns.items() if figure is not figures.TAIL}
    return columns | present


def _table(points: list[Point], columns: dict[str, figures.Figure]) -> Table:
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
        yield f"Skipped, {describe(lost.mode, lost.sweep)}: {lost.error}."
    yield from (f"Note: {note}." for note in result.notes)
    for run in result.runs:
        name = describe(run.mode, run.sweep)
        yield from (f"* Failed, {name}: {text}." for text in run.problems[:1])
        yield from (f"* Untrusted, {name}: {text}." for text in run.doubts)
        yield from (f"Note, {name}: {text}." for text in run.warnings if text not in run.doubts)
