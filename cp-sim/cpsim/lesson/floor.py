"""The 64 MB floor."""

from cpbase.units import MIB, format_size
from cpsim.config.experiment import Experiment
from cpsim.lesson import figures
from cpsim.lesson.figures import FILE_READS, PROCESSOR, RISES, SMALLEST_GUEST, THROUGHPUT
from cpsim.lesson.lab import Lab
from cpsim.lesson.parts import Finding, Lesson
from cpsim.results.schema import Run


def _introduce(experiment: Experiment) -> list[str]:
    return [
        "If a smaller guest is good for the system, is a still smaller one better? In IBM's study "
        "VMRM asked the guests for far more than it needed. Since z/VM 5.4 it leaves each at "
        "least 64 MB: the floor.",
        figures.describe_system(experiment),
        f"We imitate that VMRM with vmrm.overask = {experiment.vmrm.overask}, and run it twice: "
        f"with a floor of {format_size(experiment.vmrm.floor)}, and with none.",
    ]


def _conduct(lab: Lab) -> Finding:
    floored, free = lab.compare({"with the floor": [], "without": ["vmrm.floor=0"]})
    return Finding(
        PROCESSOR.trend(floored, free),
        figures.table(lab.runs, SMALLEST_GUEST, PROCESSOR, FILE_READS, THROUGHPUT),
        [
            f"Without the floor, the smallest guest's size in MiB "
            f"{SMALLEST_GUEST.change(floored, free)}, and the processor time for a request, in ms, "
            f"{PROCESSOR.change(floored, free)}.",
            _explain(floored, free),
            f"Requests a second {THROUGHPUT.change(floored, free)}. Wasted processor time costs "
            "throughput chiefly once the processors are full; here they were "
            f"{free.cpu_utilization:.0%} busy.",
        ],
    )


def _explain(floored: Run, free: Run) -> str:
    if free.min_guest_mib >= floored.config.vmrm.floor / MIB:
        return "No guest went below the floor even when it could, so the floor had nothing to do."
    danger = (
        "A guest with too little memory has no room for its programs and the file that it is "
        "sending. Each pushes the other out, and is read again for the next request."
    )
    reads = f"disk reads a second {FILE_READS.change(floored, free)}"
    if PROCESSOR.trend(floored, free) == RISES:
        return f"{danger} The guests' {reads}."
    return f"{danger} These guests did not pay noticeably for that; their {reads}."


LESSON = Lesson(
    "floor",
    "The 64 MB floor",
    _introduce,
    "What happens to the processor time for one request without the floor?",
    figures.TRENDS,
    _conduct,
    settings=("run.mode=cmm1", "vmrm.overask=4"),
)
