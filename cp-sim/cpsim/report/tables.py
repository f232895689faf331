"""A result as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from cpsim.analysis.figures import PROVENANCE, Point, figures_of, of_groups, points_of
from cpsim.analysis.schema import Result, Run, by_dotted_key, printable
from cpsim.report.limits import limit_of

Row = dict[str, Any]
_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_files(result: Result) -> dict[str, str]:
    tables = {
        "summary.csv": _summary(result),
        "runs.csv": (_labels(run) | _scalars(run) | _trust(run) for run in result.runs),
        "series.csv": (
            _labels(run) | dict(by_dotted_key(tick)) | {"trusted": run.trusted}
            for run in result.runs
            for tick in run.fields.get("series", ())
        ),
        "decisions.csv": _decisions(result),
    }
    return {name: text for name, rows in tables.items() if (text := _to_csv(list(rows)))}


def _labels(run: Run) -> Row:
    place, dilation = run.sweep, run.config.run.dilation
    return {
        "case": place.case,
        "mode": run.mode,
        "source": PROVENANCE[run.engine],
        "servers": run.servers,
        **({"dilation": dilation} if dilation != 1 else {}),
        **place.varied,
        "repeat": place.repeat,
    }


def _trust(*runs: Run) -> Row:
    doubts = dict.fromkeys(text for run in runs for text in run.doubts)
    return {"trusted": all(run.trusted for run in runs), "doubts": "; ".join(doubts)}


def _summary(result: Result) -> Iterator[Row]:
    points = points_of(result.runs)
    figures = figures_of(points)
    for point in points:
        row = _labels(point.first) | {"repeats": len(point.runs)}
        del row["repeat"]
        for figure in figures:
            value, margin = point.mean(figure.of) or (None, None)
            row |= {figure.key: value, f"{figure.key}_ci95": margin}
        yield row | {"limited_by": limit_of(point).resource} | _trust(*point.runs)


def _scalars(run: Run) -> Row:
    plain = {name: value for name, value in run.fields.items() if isinstance(value, int | float)}
    nullable = ("cpu_ms_per_tx", "mdc_hit_ratio", "paging_busy", "user_disk_busy")
    return {
        "engine": run.engine,
        "seed": run.config.run.seed,
        **plain,
        **{name: getattr(run, name) for name in nullable},
        **{f"latency_{name}_ms": value for name, value in run.latency_ms},
        **{figure.key: figure.of(run) for figure in of_groups([Point((run,))])},
        **{f"groups.{group.name}.errors": group.errors for group in run.groups},
        "problems": "; ".join(run.problems),
        "warnings": "; ".join(run.warnings),
    }


def _decisions(result: Result) -> Iterator[Row]:
    for run in result.runs:
        for decision in run.vmrm_decisions:
            sizes = [guest.size_pages for guest in decision.guests]
            yield _labels(run) | {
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
