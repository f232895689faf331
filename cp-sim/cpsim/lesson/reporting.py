"""Why free page reporting misses the cache."""

from cpbase.units import PAGES_PER_MIB, format_size
from cpsim.config.experiment import Experiment
from cpsim.lesson import figures
from cpsim.lesson.figures import FEW, HELD, Reading
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Finding, Lesson
from cpsim.results.schema import Run

CYCLE = "workload.kind=cycle"
REPORTED = Reading(
    "Reported, MiB a second",
    lambda run: run.reported_pages / run.seconds / PAGES_PER_MIB,
    digits=1,
)


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "KVM's guests have another way to help, free page reporting (fpr). Two seconds after "
        "Linux frees memory it tells the host, which takes the frames back. No manager has to ask.",
        figures.describe_system(experiment),
        "We run it without and with reporting. For contrast we do the same with a program, cycle, "
        f"that uses {format_size(experiment.workload.size)} for a while and then frees it.",
    ]


def _conduct(lab: Lab) -> Finding:
    web, web_reporting, cycle, cycle_reporting = lab.compare(
        {
            "Apache": ["run.mode=none"],
            "Apache+fpr": ["run.mode=fpr"],
            "cycle": [CYCLE, "run.mode=none"],
            "cycle+fpr": [CYCLE, "run.mode=fpr"],
        }
    )
    answer = figures.share_choice(_recovered(web, web_reporting))
    return Finding(
        answer,
        figures.table(lab.runs, HELD, REPORTED),
        [
            f"With reporting, the real storage that the Apache guests held, in MiB on average, "
            f"{HELD.change(web, web_reporting)}. Under cycle it "
            f"{HELD.change(cycle, cycle_reporting)}.",
            "Linux reports only what is on its free list. A program's memory goes there when the "
            "program frees it. A page of the cache goes there only when Linux wants the memory for "
            "something else, and then it is used again at once.",
            "So what a guest has once read stays with it, however short the host is. It takes a "
            "balloon to make Linux give that up, or volatile pages to let CP take it."
            if answer == FEW
            else "So what came back here is memory that the guests had freed, not their cache.",
        ],
    )


def _recovered(without: Run, reporting: Run) -> float:
    before, after = HELD.of(without), HELD.of(reporting)
    return 1 - (after or 0) / before if before else 0.0


LESSON = Lesson(
    "reporting",
    "Why free page reporting misses the cache",
    _introduce,
    "How much of the real storage that the Apache guests hold comes back?",
    figures.SHARES,
    _conduct,
    settings=(
        "servers.count=2",
        "system.storage=512M",
        "workload.size=120M",
        "workload.period=8s",
        "workload.duty=0.2",
        "run.measure=16s",
    ),
)
