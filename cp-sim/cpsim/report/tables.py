"""A result as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from cpbase.words import printable
from cpsim.results.limits import limit_of
from cpsim.results.points import figures_of, points_of
from cpsim.results.result import Result
from cpsim.results.rows import labels, trust

Row = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_files(result: Result) -> dict[str, str]:
    tables: dict[str, Iterable[Row]] = {
        "summary.csv": _summary(result),
        "runs.csv": result.run_rows(),
        "groups.csv": result.group_rows(),
        "series.csv": result.series_rows(),
        "decisions.csv": _decisions(result),
    }
    return {name: text for name, rows in tables.items() if (text := _to_csv(list(rows)))}


def _summary(result: Result) -> Iterator[Row]:
    points = points_of(result.runs)
    figures = figures_of(points)
    for point in points:
        row = labels(point.first) | {"repeats": len(point.runs)}
        del row["repeat"]
        for figure in figures:
            value, margin = point.mean(figure.of) or (None, None)
            row |= {figure.key: value, f"{figure.key}_ci95": margin}
        yield row | {"limited_by": limit_of(point).resource} | trust(*point.runs)


def _decisions(result: Result) -> Iterator[Row]:
    for run in result.runs:
        for decision in run.vmrm_decisions:
            sizes = [guest.size_pages for guest in decision.guests]
            yield labels(run) | {
                "time_s": decision.time_s,
                "shortage": decision.shortage,
                "guests_told": sum(guest.action != "hold" for guest in decision.guests),
                "least_size_pages": min(sizes, default=None),
                "most_size_pages": max(sizes, default=None),
                "reason": decision.reason,
                "trusted": run.trusted,
            }


def _to_csv(rows: list[Row]) -> str:
    if not rows:
        return ""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_cells(columns))
    writer.writerows(_cells(row.get(name) for name in columns) for row in rows)
    return text.getvalue()


def _cells(values: Iterable[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, str):
            # An apostrophe keeps a spreadsheet from taking text for a formula.
            text = printable(value)
            yield f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
        else:
            yield round(value, 4) if isinstance(value, float) else value
