"""The balloon."""

from cpbase.units import PAGES_PER_MIB
from cpsim.config.experiment import Experiment
from cpsim.lesson import figures
from cpsim.lesson.figures import CACHE_HITS, FILE_READS, PAGING, SMALLEST_GUEST, THROUGHPUT
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Finding, Lesson
from cpsim.results.schema import Run


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "A balloon makes a running guest smaller. The resource manager, VMRM, watches CP. In a "
        "shortage it sends CMM SHRINK to the guests. A driver in each allocates that many pages, "
        "which makes Linux give up what it needs least, and hands them to CP with DIAG X'10'.",
        figures.describe_system(experiment),
        "We run it twice: without balloons, and with them (CMM1).",
    ]


def _conduct(lab: Lab) -> Finding:
    plain, ballooned = lab.compare({"no balloon": ["run.mode=none"], "CMM1": ["run.mode=cmm1"]})
    return Finding(
        THROUGHPUT.trend(plain, ballooned),
        figures.table(lab.runs, THROUGHPUT, SMALLEST_GUEST, PAGING, FILE_READS, CACHE_HITS),
        [
            f"With balloons, requests a second {THROUGHPUT.change(plain, ballooned)}.",
            _explain_vmrm(ballooned),
            f"CP's paging, in pages a second, {PAGING.change(plain, ballooned)}. The guests' own "
            f"disk reads a second {FILE_READS.change(plain, ballooned)}. That is the trade which "
            "a balloon offers: Linux chooses the pages to lose, and can drop a clean copy of a "
            "file where CP would have to save it, but it must read the file again later.",
        ],
    )


def _explain_vmrm(run: Run) -> str:
    if not run.diag10_pages:
        return "No balloon took a page. VMRM asks only in a shortage, and never below the floor."
    return (
        f"VMRM sent {run.shrink_messages} SHRINK messages. The guests handed over "
        f"{run.diag10_pages / PAGES_PER_MIB:,.0f} MiB in all, and the smallest was left with "
        f"{SMALLEST_GUEST.text(run)} MiB."
    )


LESSON = Lesson(
    "balloon",
    "The balloon",
    _introduce,
    "What happens to throughput when balloons take memory from the guests?",
    figures.TRENDS,
    _conduct,
)
