"""Puts a report together, and writes its files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cpbase.files import write_whole
from cpbase.units import format_size
from cpsim.config.prose import describe_servers, is_plain_apache
from cpsim.report import captions, comparisons, prose, timelines
from cpsim.report.brief import template
from cpsim.report.canvas import Chart
from cpsim.report.layout import Layout
from cpsim.report.replay import player, replay_of
from cpsim.report.story import Story, story_of
from cpsim.report.tables import csv_files
from cpsim.results.conclusion import has_timed_disks
from cpsim.results.outputs import check_folder, remove_report, report_files
from cpsim.results.page_states import STATES
from cpsim.results.points import Point, cases_of, is_dilated, shown_figures
from cpsim.results.result import Result
from cpsim.results.schema import Run
from cpsim.results.terms import terms_in
from cpsim.types import Json

# Each takes a moment to draw. series.csv and decisions.csv have all runs.
MOST_CLOSE_UPS = 8
COSTS_CAPTION = (
    "Each bar adds up the work that the disks and the processors did for one request. See which "
    "part makes the long bars long: that is where their mode loses its time."
)


@dataclass(frozen=True)
class Section:
    layout: Layout
    story: Story
    # By how much a reader needs them: the one that shows the outcome, then those that explain it.
    deciding: Chart
    explaining: list[Chart]
    replay: Json | None
    over_time: list[Chart]
    details: list[Chart]
    sentences: dict[str, str]

    @property
    def charts(self) -> list[Chart]:
        return [self.deciding, *self.explaining, *self.over_time, *self.details]


def write_report(result: Result, directory: Path) -> Path:
    cases = list(cases_of(result.runs))
    check_folder(directory, report_files(len(cases)))
    sections = [_section(result, points) for points in cases]
    files = csv_files(result)
    for number, section in enumerate(sections, start=1):
        for chart in section.charts:
            files[f"chart-{number}-{chart.name}.svg"] = chart.svg
    files["report.html"] = _html(result, sections)
    for name, text in files.items():
        write_whole(directory / name, text)
    # What an earlier result left behind would pass for part of this one.
    remove_report(directory, keep=files)
    return directory / "report.html"


def _section(result: Result, points: list[Point]) -> Section:
    layout, case = Layout.of(points), points[0].first.sweep.case
    lost = (each for each in (*result.aborted, *result.skipped) if each.sweep.case == case)
    story = story_of(layout, [each.name for each in lost if each.sweep.repeat == 1])
    charts = {
        figure.key: comparisons.compare(layout, figure).captioned(captions.caption(figure, story))
        for figure in sorted(shown_figures(points), key=captions.importance)
    }
    deciding = charts.pop(story.figure.key)
    explaining = [charts.pop(key) for key in captions.EXPLAINING if key in charts]
    if all(map(has_timed_disks, story.rivals.values())):
        costs = comparisons.costs(layout, story.rivals, story.where)
        explaining.insert(0, costs.captioned(COSTS_CAPTION))
    close_ups = list(layout.close_ups().items())[:MOST_CLOSE_UPS]
    runs = {subject: point.first for subject, point in close_ups}
    return Section(
        layout,
        story,
        deciding,
        explaining,
        replay_of(runs),
        [*_over_time(runs)],
        [*charts.values()],
        prose.sentences(layout),
    )


def _over_time(runs: Mapping[str, Run]) -> Iterator[Chart]:
    for name, draw, has_it in (
        ("frames", timelines.frames, lambda run: run.series),
        ("vmrm", timelines.decisions, lambda run: run.vmrm_decisions),
        ("demand", timelines.demand, timelines.has_demand),
    ):
        for number, (subject, run) in enumerate(runs.items(), start=1):
            if has_it(run):
                yield draw(run, subject, f"{name}-{number}")


def _html(result: Result, sections: list[Section]) -> str:
    versions = dict.fromkeys(entry for run in result.runs for entry in run.versions.items())
    told = (text for each in sections for _, texts in each.story.parts for text in texts)
    shown = (f"{chart.title} {chart.caption}" for each in sections for chart in each.charts)
    return template("report.html.jinja").render(
        terms=terms_in([*told, *shown]),
        is_plain_apache=lambda runs: all(is_plain_apache(run.config) for run in runs),
        result=result,
        sections=sections,
        versions=versions,
        states=STATES,
        player=player() if any(section.replay for section in sections) else None,
        shown_figures=shown_figures,
        is_dilated=is_dilated,
        describe_servers=describe_servers,
        setting=_setting,
        size=format_size,
        ms=_milliseconds,
    )


def _setting(layout: Layout, key: str, style: Callable[[Any], str] = "{:g}".format) -> str:
    """A key's value in a case, or its values where it is varied."""
    values = dict.fromkeys(point.first.settings[key] for point in layout.points)
    return " / ".join(style(value) for value in values)


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:g}"
