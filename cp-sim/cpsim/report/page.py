"""Puts a report together, and writes its files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from cpbase.files import write_whole
from cpbase.units import format_size
from cpsim.config.prose import describe_servers, is_plain_apache
from cpsim.report import comparisons, prose, timelines
from cpsim.report.canvas import Chart, styled
from cpsim.report.layout import Layout
from cpsim.report.replay import player_script, replay_of
from cpsim.report.tables import csv_files
from cpsim.results.conclusion import conclusion
from cpsim.results.limits import limit_of
from cpsim.results.outputs import check_folder, remove_report, report_files
from cpsim.results.page_states import STATES
from cpsim.results.points import Point, cases_of, is_dilated, shown_figures
from cpsim.results.result import Result
from cpsim.types import Json

# Each takes a moment to draw. series.csv and decisions.csv have all runs.
MOST_CLOSE_UPS = 8


@dataclass(frozen=True)
class Section:
    layout: Layout
    sentences: dict[str, str]
    comparisons: list[Chart]
    frames: list[Chart]
    decisions: list[Chart]
    replay: Json | None


def write_report(result: Result, directory: Path) -> Path:
    cases = list(cases_of(result.runs))
    check_folder(directory, report_files(len(cases)))
    with styled():
        sections = [_section(points) for points in cases]
    files = csv_files(result)
    for number, section in enumerate(sections, start=1):
        for chart in (*section.comparisons, *section.frames, *section.decisions):
            files[f"chart-{number}-{chart.name}.svg"] = chart.svg
    files["report.html"] = _html(result, sections)
    for name, text in files.items():
        write_whole(directory / name, text)
    # What an earlier result left behind would pass for part of this one.
    remove_report(directory, keep=files)
    return directory / "report.html"


def _section(points: list[Point]) -> Section:
    layout = Layout.of(points)
    close_ups = list(layout.close_ups().items())[:MOST_CLOSE_UPS]
    runs = [(n, subject, point.first) for n, (subject, point) in enumerate(close_ups, start=1)]
    return Section(
        layout,
        prose.sentences(layout),
        [comparisons.compare(layout, figure) for figure in shown_figures(points)],
        [timelines.frames(run, text, f"frames-{n}") for n, text, run in runs if run.series]
        + [
            timelines.demand(run, text, f"demand-{n}")
            for n, text, run in runs
            if timelines.has_demand(run)
        ],
        [
            timelines.decisions(run, text, f"vmrm-{n}")
            for n, text, run in runs
            if run.vmrm_decisions
        ],
        replay_of({text: run for _, text, run in runs}),
    )


def _html(result: Result, sections: list[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["is_plain_apache"] = is_plain_apache
    versions = dict.fromkeys(entry for run in result.runs for entry in run.versions.items())
    return environment.get_template("report.html.jinja").render(
        result=result,
        sections=sections,
        versions=versions,
        states=STATES,
        script=player_script() if any(section.replay for section in sections) else None,
        shown_figures=shown_figures,
        is_dilated=is_dilated,
        describe_servers=describe_servers,
        setting=_setting,
        size=format_size,
        ms=_milliseconds,
        limit_of=limit_of,
        conclusion=conclusion,
    )


def _setting(layout: Layout, key: str, style: Callable[[Any], str] = "{:g}".format) -> str:
    """A key's value in a case, or its values where it is varied."""
    values = dict.fromkeys(point.first.settings[key] for point in layout.points)
    return " / ".join(style(value) for value in values)


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:g}"
