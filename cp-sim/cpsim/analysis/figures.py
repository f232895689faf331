"""The figures that sweeps summarise and reports draw, and the points they are averaged over."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from cpsim.analysis.intervals import Mean, mean_of
from cpsim.analysis.schema import Group, Run
from vmrm.sample import PAGES_PER_MIB

PROVENANCE = {"live": "live", "model": "modelled"}
UNTRUSTED = "*"


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    unit: str
    of: Callable[[Run], float | None]


RATE = Figure("tx_per_s", "Transaction rate", "transactions/s", lambda run: run.tx_per_s)
PROCESSOR = Figure(
    "processor_percent", "Processor use", "% of all processors", lambda r: 100 * r.cpu_utilization
)
ITR = Figure("itr", "ITR", "transactions/s at full processor use", lambda run: run.itr)
PAGING_SPACE = Figure("paging_used_mib", "Paging space used", "MiB", lambda r: r.paging_used_mib)
MEDIAN = Figure("latency_p50_ms", "Median latency", "ms", lambda run: run.latency_ms.p50)
TAIL = Figure("latency_p99_ms", "99th percentile latency", "ms", lambda run: run.latency_ms.p99)
FIGURES = (RATE, PROCESSOR, ITR, PAGING_SPACE, MEDIAN, TAIL)
GUEST_MEMORY = Figure(
    "guest_memory_mib", "Guests' memory", "MiB of storage and xstor", lambda r: r.guest_memory_mib
)
THROUGHPUT = Figure("mib_per_s", "Memory worked through", "MiB/s", lambda run: run.mib_per_s)
FIRST_TOUCH = Figure("first_touch", "First touch", "ms/MiB", lambda r: r.touch_ms_per_mib.first)
RETOUCH = Figure("retouch", "Touching again", "ms/MiB", lambda run: run.touch_ms_per_mib.again)
HOST_PAGING = Figure(
    "dasd_per_s", "CP's paging to disk", "pages/s", lambda r: (r.dasd_in + r.dasd_out) / r.seconds
)
GUEST_SWAPPING = Figure(
    "guest_swap_per_s",
    "Guests' swapping",
    "pages/s",
    lambda run: (run.guest_swap_in + run.guest_swap_out) / run.seconds,
)
BALLOONED = Figure(
    "ballooned_mib",
    "Put into balloons",
    "MiB in the whole run",
    lambda run: run.whole_run.ballooned_pages / PAGES_PER_MIB,
)
FREED = Figure(
    "balloon_freed_mib",
    "Freed by balloons",
    "MiB in the whole run",
    lambda run: run.whole_run.balloon_frames_freed / PAGES_PER_MIB,
)
REPORTED = Figure(
    "reported_freed_mib",
    "Freed by page reporting",
    "MiB in the whole run",
    lambda run: run.whole_run.reported_frames_freed / PAGES_PER_MIB,
)
MERGED = Figure(
    "ksm_sharing_mib",
    "Saved by merging",
    "MiB at the end",
    lambda run: run.ksm.pages_sharing / PAGES_PER_MIB if run.ksm else 0.0,
)
REFAULTS = Figure(
    "guest_refaults_per_s",
    "Guests' refaults",
    "pages/s",
    lambda run: None if run.guest_refaults is None else run.guest_refaults / run.seconds,
)
# These are shown where some run has them.
OCCASIONAL = (
    GUEST_MEMORY,
    THROUGHPUT,
    FIRST_TOUCH,
    RETOUCH,
    GUEST_SWAPPING,
    BALLOONED,
    REPORTED,
    MERGED,
    REFAULTS,
)
EQUIVALENT_RATE = Figure(
    "equivalent_tx_per_s",
    "Equivalent rate",
    "transactions/s times the dilation",
    lambda run: run.tx_per_s if run.equivalent_tx_per_s is None else run.equivalent_tx_per_s,
)

# By the key that follows the group's name: the title, the unit and the figure.
OF_EACH_GROUP: dict[str, tuple[str, str, Callable[[Group], float | None]]] = {
    RATE.key: (RATE.title, RATE.unit, lambda group: group.tx_per_s),
    MEDIAN.key: (MEDIAN.title, MEDIAN.unit, lambda group: group.latency_ms.p50),
    TAIL.key: (TAIL.title, TAIL.unit, lambda group: group.latency_ms.p99),
    "resident_mib": ("Resident memory", "MiB", lambda group: group.resident_mib),
}


@dataclass(frozen=True)
class Point:
    """The repeats of one mode at one setting."""

    runs: tuple[Run, ...]

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def trusted(self) -> bool:
        return all(run.trusted for run in self.runs)

    def marked(self, label: str) -> str:
        return label if self.trusted else label + UNTRUSTED

    def mean(self, of: Callable[[Run], float | None]) -> Mean | None:
        values = [value for run in self.runs if (value := of(run)) is not None]
        return mean_of(values) if values else None

    def value(self, of: Callable[[Run], float | None]) -> float:
        """The mean alone, with nothing counted as zero."""
        return sum(of(run) or 0.0 for run in self.runs) / len(self.runs)

    def cell(self, figure: Figure) -> str:
        mean = self.mean(figure.of)
        if mean is None:
            return "-"
        style = ".2g" if 0 < mean.value < 1 else ",.1f" if mean.value < 1000 else ",.0f"
        return format(mean.value, style) + (
            "" if mean.margin is None else f" ± {mean.margin:{style}}"
        )


def is_dilated(points: Iterable[Point]) -> bool:
    return any(point.first.config.run.dilation != 1 for point in points)


def figures_of(points: Iterable[Point]) -> tuple[Figure, ...]:
    points = list(points)
    present = [each for each in OCCASIONAL if any(point.value(each.of) for point in points)]
    if GUEST_SWAPPING in present:
        present.append(HOST_PAGING)
    if BALLOONED in present:
        # Balloons that freed nothing are a finding too.
        present.insert(present.index(BALLOONED) + 1, FREED)
    return (
        *([EQUIVALENT_RATE] if is_dilated(points) else []),
        *FIGURES,
        *present,
        *of_groups(points),
    )


def shown_figures(points: list[Point]) -> list[Figure]:
    """A percentile of unlike groups together describes none of them."""
    pooled = (MEDIAN, TAIL) if len(points[0].first.groups) > 1 else ()
    return [figure for figure in figures_of(points) if figure not in pooled]


def of_groups(points: Iterable[Point]) -> Iterator[Figure]:
    for name in dict.fromkeys(group.name for point in points for group in point.first.groups):
        for key, (title, unit, of) in OF_EACH_GROUP.items():
            yield Figure(f"groups.{name}.{key}", f"{title} of {name}", unit, _of_group(name, of))


def _of_group(name: str, of: Callable[[Group], float | None]) -> Callable[[Run], float | None]:
    return lambda run: next((of(group) for group in run.groups if group.name == name), None)


def distinct(runs: Iterable[Run]) -> list[Run]:
    """A sweep lists a run under each case that has it. Copies would pass for exact repeats."""
    kept: list[Run] = []
    for run in runs:
        if not ("sweep" in run.fields and any(_is_copy(run, earlier) for earlier in kept)):
            kept.append(run)
    return kept


def _is_copy(run: Run, other: Run) -> bool:
    labels = dict.fromkeys(("mode", "sweep"))
    return run.tx_per_s == other.tx_per_s and run.fields | labels == other.fields | labels


def points_of(runs: Iterable[Run]) -> list[Point]:
    repeats: defaultdict[object, list[Run]] = defaultdict(list)
    for run in runs:
        repeats[run.sweep.case, run.engine, run.mode, *run.sweep.varied.items()].append(run)
    return [Point(tuple(distinct(each))) for each in repeats.values()]


def cases_of(runs: Iterable[Run]) -> list[list[Point]]:
    """Points that belong on one chart or in one table. Live and modelled ones never mix."""
    cases: defaultdict[object, list[Point]] = defaultdict(list)
    for point in points_of(runs):
        place = point.first.sweep
        cases[place.case, point.first.engine, *place.varied].append(point)
    return list(cases.values())
