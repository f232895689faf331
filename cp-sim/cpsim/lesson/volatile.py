"""Volatile pages and the minidisk cache."""

from cpsim.config.experiment import Experiment
from cpsim.lesson import figures
from cpsim.lesson.figures import CACHE_HITS, LATENCY, PAGING, THROUGHPUT, Reading, percent
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Finding, Lesson
from cpsim.results import figures as catalogue
from cpsim.results.schema import Run

DISCARDED = Reading(
    "Pages discarded a second", lambda r: (r.stolen_volatile + r.stolen_unused) / r.seconds
)
SAVED = Reading("Pages saved a second", catalogue.STOLEN_STABLE.of)
DISKS_BUSY = Reading("Guests' disks busy, %", percent(catalogue.DISKS_BUSY))


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "Under CMMA a guest keeps its size, and marks its clean page cache volatile: CP may take "
        "such a page without asking and without saving it. A guest that finds one gone reads the "
        "file again. CP has a cache of its own for those reads, the minidisk cache, which holds "
        "one copy for all guests.",
        figures.describe_system(experiment),
        "We run it under CMMA twice: with the minidisk cache, and without.",
    ]


def _conduct(lab: Lab) -> Finding:
    cached, uncached = lab.compare(
        {"with the cache": ["system.mdc=true"], "without": ["system.mdc=false"]}
    )
    shown = DISCARDED, SAVED, PAGING, CACHE_HITS, DISKS_BUSY, LATENCY, THROUGHPUT
    return Finding(
        LATENCY.trend(cached, uncached),
        figures.table(lab.runs, *shown),
        [
            f"Without the minidisk cache the median response time, in ms, "
            f"{LATENCY.change(cached, uncached)}.",
            _explain_steals(cached),
            _explain_reads(cached, uncached),
        ],
    )


def _explain_steals(run: Run) -> str:
    discarded = run.stolen_volatile + run.stolen_unused
    if not (stolen := discarded + run.stolen_stable):
        return "With the cache CP took no frames at all: storage was not short."
    return (
        f"With the cache CP took {stolen:,} frames from the guests, and simply dropped "
        f"{discarded / stolen:.0%} of those pages. That takes no I/O, and the guest does not "
        "even have to run."
    )


def _explain_reads(cached: Run, uncached: Run) -> str:
    if not cached.disk_reads + uncached.disk_reads:
        return "No guest had to read a file again, so the cache had nothing to do."
    hits = cached.mdc_hit_ratio or 0
    return (
        f"The price of a discard comes when the page is wanted again. The minidisk cache answered "
        f"{hits:.0%} of those reads from memory; without it each goes to a disk. The share of the "
        f"time that the disks were busy, in %, {DISKS_BUSY.change(cached, uncached)}."
    )


LESSON = Lesson(
    "volatile",
    "Volatile pages and the minidisk cache",
    _introduce,
    "What happens to the response time without the minidisk cache?",
    figures.TRENDS,
    _conduct,
    settings=("run.mode=cmma",),
)
