"""Why paging a guest's cache is waste."""

from cpbase.units import PAGE_BYTES, format_size
from cpsim.config.experiment import Experiment
from cpsim.lesson import figures
from cpsim.lesson.figures import CACHE_HITS, FILE_READS, LATENCY, PAGING, PAGING_SPACE, THROUGHPUT
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Finding, Lesson
from cpsim.results.schema import Run


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "Linux fills its spare memory with copies of files: the page cache. CP, the hypervisor, "
        "cannot tell such a copy from data that exists nowhere else. When it needs the frame, it "
        "saves the page: first in xstor, then on its paging disks.",
        figures.describe_system(experiment),
        f"We run it twice: with guests of {format_size(experiment.servers.storage)}, and with each "
        "cut down to its share of real storage, if that is less.",
    ]


def _conduct(lab: Lab) -> Finding:
    large, small = lab.compare(
        {"large guests": ["run.mode=none"], "small guests": ["run.mode=partition"]}
    )
    return Finding(
        LATENCY.trend(large, small),
        figures.table(lab.runs, LATENCY, THROUGHPUT, PAGING, PAGING_SPACE, FILE_READS, CACHE_HITS),
        [
            f"With small guests the median response time, in ms, {LATENCY.change(large, small)}, "
            f"and requests a second {THROUGHPUT.change(large, small)}.",
            _explain_large(large),
            f"The guests' own disk reads a second {FILE_READS.change(large, small)}. A guest "
            "that knows a file is not in its memory reads it in one large I/O and serves others "
            "meanwhile. CP's minidisk cache can answer that read from one copy for all guests.",
        ],
    )


def _explain_large(run: Run) -> str:
    if not run.dasd_in + run.dasd_out:
        return (
            "CP did not use its paging disks for the large guests, so there was little waste to "
            "remove. Give the system less storage to see some."
        )
    return (
        f"For the large guests CP moved {PAGING.text(run)} pages a second to and from its paging "
        f"disks, and kept {PAGING_SPACE.text(run)} MiB there. Any page cache among that was on "
        "disk already, in its file, and each guest has its own copy. Worse, a guest takes such a "
        f"page for a cache hit, and stands still while CP fetches it, "
        f"{run.config.disks.block // PAGE_BYTES} pages to an I/O."
    )


LESSON = Lesson(
    "waste",
    "Why paging a guest's cache is waste",
    _introduce,
    "What happens to the response time when the guests are made smaller?",
    figures.TRENDS,
    _conduct,
)
