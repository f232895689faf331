"""Lessons and results, as the page shows them."""

from dataclasses import asdict

from cpbase.textfile import read_text
from cpsim.config.tomltext import LIMIT_BYTES
from cpsim.lesson.apparatus import Apparatus
from cpsim.lesson.figures import READINGS, Reading, table
from cpsim.lesson.parts import Lesson
from cpsim.report import comparisons
from cpsim.report.canvas import Bar, Canvas, Chart, Styles
from cpsim.report.layout import Layout
from cpsim.report.story import story_of
from cpsim.results.points import points_of
from cpsim.results.result import Result
from cpsim.types import Json

MEASURED = (
    *("throughput", "response_time", "slow_response_time", "processor_time", "paging"),
    *("discarded", "disk_reads", "cache_hits", "smallest_guest"),
)


def of_measurement(result: Result) -> Json:
    layout, runs = Layout.of(points_of(result.runs)), {run.mode: run for run in result.runs}
    story = story_of(layout)
    remarks = [
        f"{mode}: {text}" for mode, run in runs.items() for text in run.problems + run.warnings
    ]
    return {
        "headline": story.headline,
        "parts": story.parts,
        "chart": asdict(comparisons.compare(layout, story.figure)),
        "table": table(runs, *(READINGS[name] for name in MEASURED)),
        "notes": remarks + result.notes,
        "result": result.to_json(),
    }


def opening(lesson: Lesson, apparatus: Apparatus) -> Json:
    opened = lesson.open(apparatus)
    return {
        "title": lesson.title,
        "terms": [term._asdict() for term in opened.terms],
        "paragraphs": opened.paragraphs,
        "question": lesson.question,
        "choices": lesson.choices,
        "source": lesson.file and "\n".join(read_text(lesson.file, LIMIT_BYTES).exact_lines),
    }


def finding(lesson: Lesson, apparatus: Apparatus, prediction: str | None) -> Json:
    opened, found = lesson.open(apparatus), lesson.conduct(apparatus)
    problems = [
        f"{label}: {text}" for label, run in apparatus.runs.items() for text in run.problems
    ]
    return {
        "terms": [term._asdict() for term in opened.new_terms(found)],
        "verdict": lesson.verdict(found.answer, prediction),
        "table": found.table,
        "chart": lesson.asks_about and asdict(_chart(lesson.asks_about, apparatus)),
        "explanation": found.explanation,
        "notes": problems + apparatus.warnings + apparatus.notes,
    }


def _chart(reading: Reading, apparatus: Apparatus) -> Chart:
    styles = Styles()
    bars = [
        Bar(label, {"": (reading.of(run) or 0, styles.marked(run.mode).colour)}, reading.text(run))
        for label, run in apparatus.runs.items()
    ]
    return Canvas(reading.name.partition(",")[0], "modelled").bars("lesson", reading.name, bars)
