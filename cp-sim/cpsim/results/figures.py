"""The catalogue of figures. Tables, CSV files, charts, lessons and checks all take theirs here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cpbase.units import PAGES_PER_MIB
from cpsim.results.schema import Group, Run

PROVENANCE = {"live": "live", "model": "modelled"}
# The style of a time, which must not look like zero.
SMALL = "small"


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    unit: str
    # None if the run does not have it, as one without a single response has no latency.
    of: Callable[[Run], float | None]
    style: str = ",.0f"
    # The part of a run's table that has it, and its label there if not the title and the unit.
    section: Literal["service", "memory", "host"] | None = None
    label: str = ""
    # Its heading in a sweep's table, if it is there.
    column: str = ""
    is_charted: bool = False
    # It is shown only where this is not zero for some run. None: everywhere.
    given: Callable[[Run], object] | None = None

    @property
    def full_title(self) -> str:
        return ", ".join(filter(None, (self.title, self.unit)))

    def text(self, run: Run) -> str:
        if (value := self.of(run)) is None:
            return "-"
        return format(
            value, (",.0f" if value >= 1 else ".2g") if self.style == SMALL else self.style
        )

    def occasional(self) -> "Figure":
        return replace(self, given=self.of)


def _rate(count: Callable[[Run], int | None]) -> Callable[[Run], float | None]:
    return lambda run: None if (total := count(run)) is None else total / run.seconds


def _mib(pages: Callable[[Run], int]) -> Callable[[Run], float]:
    return lambda run: pages(run) / PAGES_PER_MIB


def _per_transaction(per_s: Callable[[Run], float | None]) -> Callable[[Run], float | None]:
    return lambda r: each / r.tx_per_s if r.tx_per_s and (each := per_s(r)) is not None else None


def _paging_ms_per_s(run: Run) -> float | None:
    devices = run.device_model
    paths = devices and devices.paging_volumes * devices.overlap
    return 1000 * (run.paging_busy or 0) * paths if paths else None


def _minidisk_ms_per_s(run: Run) -> float | None:
    devices = run.device_model
    paths = devices and devices.user_volumes * devices.overlap
    return 1000 * (run.user_disk_busy or 0) * paths if paths else None


def _swapped(run: Run) -> int:
    return run.guest_swap_in + run.guest_swap_out


# fmt: off
CATALOGUE = (
    EQUIVALENT_RATE := Figure(
        "equivalent_tx_per_s", "Equivalent rate", "transactions/s times the dilation",
        lambda run: run.tx_per_s if run.equivalent_tx_per_s is None else run.equivalent_tx_per_s,
        ",.1f", column="equivalent tx/s", is_charted=True,
        given=lambda run: run.config.run.dilation != 1),
    RATE := Figure(
        "tx_per_s", "Transaction rate", "transactions/s", lambda run: run.tx_per_s,
        ",.1f", None, "Transactions/s", "tx/s", is_charted=True),
    PROCESSOR := Figure(
        "processor_percent", "Processor use", "% of all processors",
        lambda run: 100 * run.cpu_utilization, column="CPU %", is_charted=True),
    Figure("itr", "ITR", "transactions/s at full processor use", lambda r: r.itr, is_charted=True),
    MEDIAN := Figure(
        "latency_p50_ms", "Median latency", "ms", lambda run: run.latency_ms.p50,
        SMALL, "service", "Latency p50, ms", is_charted=True),
    Figure("latency_p95_ms", "95th percentile latency", "ms", lambda run: run.latency_ms.p95),
    TAIL := Figure(
        "latency_p99_ms", "99th percentile latency", "ms", lambda run: run.latency_ms.p99,
        SMALL, "service", "Latency p99, ms", "p99 ms", is_charted=True),
    ERRORS := Figure("errors", "Errors", "", lambda run: run.errors, section="service"),
    Figure("bad_bodies", "Bad bodies", "", lambda run: run.bad_bodies, section="service"),
    Figure(
        "mib_per_s", "Memory worked through", "MiB/s", lambda run: run.mib_per_s,
        ",.1f", "service", "Worked through, MiB/s", "MiB/s", is_charted=True).occasional(),
    Figure(
        "first_touch", "First touch", "ms/MiB", lambda run: run.touch_ms_per_mib.first,
        ",.1f", "service", column="first ms/MiB", is_charted=True).occasional(),
    Figure(
        "retouch", "Touching again", "ms/MiB", lambda run: run.touch_ms_per_mib.again,
        ",.1f", "service", "Touch again, ms/MiB", "again ms/MiB", is_charted=True).occasional(),
    Figure(
        "guest_swap_per_s", "Guests' swapping", "pages/s", _rate(_swapped),
        ",.0f", "service", "Guest swap in + out, pages/s", "swap pages/s", True).occasional(),
    STOLEN_UNUSED := Figure(
        "stolen_unused_per_s", "Stolen unused", "pages/s", _rate(lambda run: run.stolen_unused),
        section="memory"),
    STOLEN_VOLATILE := Figure(
        "stolen_volatile_per_s", "Stolen volatile", "pages/s", _rate(lambda r: r.stolen_volatile),
        section="memory"),
    STOLEN_STABLE := Figure(
        "stolen_stable_per_s", "Stolen stable", "pages/s", _rate(lambda run: run.stolen_stable),
        section="memory"),
    XSTOR_PAGING := Figure(
        "xstor_per_s", "Xstor in + out", "pages/s", _rate(lambda r: r.xstor_in + r.xstor_out),
        section="memory"),
    DASD_PAGING := Figure(
        "dasd_per_s", "CP's paging to disk", "pages/s", _rate(lambda r: r.dasd_in + r.dasd_out),
        ",.0f", "memory", "DASD in + out, pages/s", "CP pages/s", is_charted=True),
    Figure("paging_busy", "Paging volumes busy", "", lambda run: run.paging_busy, ".0%", "memory"),
    PAGING_SPACE := Figure(
        "paging_used_mib", "Paging space used", "MiB", lambda run: run.paging_used_mib,
        section="memory", column="paging MiB", is_charted=True),
    CACHE_HITS := Figure(
        "mdc_hit_ratio", "Minidisk cache hits", "", lambda run: run.mdc_hit_ratio, ".0%", "memory"),
    DISK_READS := Figure(
        "disk_reads_per_s", "Guests' disk reads a second", "", _rate(lambda run: run.disk_reads),
        ",.1f"),
    DISKS_BUSY := Figure(
        "user_disk_busy", "Guests' disks busy", "", lambda run: run.user_disk_busy, ".0%"),
    Figure(
        "guest_memory_mib", "Guests' memory", "MiB of storage and xstor",
        lambda run: run.guest_memory_mib,
        ",.0f", "memory", "Guests' memory, mean MiB", "guests MiB", is_charted=True).occasional(),
    STABLE_MEMORY := Figure(
        "stable_memory_mib", "Guests' stable memory", "MiB", lambda run: run.stable_memory_mib,
        section="memory", label="  that CP cannot discard, MiB").occasional(),
    SMALLEST_GUEST := Figure(
        "min_guest_mib", "Smallest guest", "MiB", lambda run: run.min_guest_mib, section="memory"),
    BALLOONED := Figure(
        "ballooned_mib", "Put into balloons", "MiB in the whole run",
        _mib(lambda run: run.whole_run.ballooned_pages),
        ",.0f", "memory", "Put into balloons, MiB", "ballooned MiB", is_charted=True).occasional(),
    # Balloons that freed nothing are a finding too.
    Figure(
        "balloon_freed_mib", "Freed by balloons", "MiB in the whole run",
        _mib(lambda run: run.whole_run.balloon_frames_freed),
        ",.0f", "memory", "Freed by balloons, MiB", "freed MiB", True, given=BALLOONED.of),
    Figure(
        "reported_mib", "Reported free", "MiB", _mib(lambda run: run.whole_run.reported_pages),
        section="memory").occasional(),
    Figure(
        "reported_freed_mib", "Freed by page reporting", "MiB in the whole run",
        _mib(lambda run: run.whole_run.reported_frames_freed),
        ",.0f", "memory", "Freed by reporting, MiB", is_charted=True).occasional(),
    Figure(
        "ksm_sharing_mib", "Saved by merging", "MiB at the end",
        _mib(lambda run: run.ksm.pages_sharing if run.ksm else 0),
        ",.0f", "memory", "Saved by merging, MiB", is_charted=True).occasional(),
    Figure(
        "cow_breaks_per_s", "Copied on write", "pages/s", _rate(lambda run: run.cow_breaks),
        section="memory").occasional(),
    Figure(
        "guest_refaults_per_s", "Guests' refaults", "pages/s", _rate(lambda r: r.guest_refaults),
        ",.0f", "memory", "Guest refaults, pages/s", is_charted=True).occasional(),
    ESSAS := Figure(
        "essa_per_tx", "ESSAs per transaction", "", _per_transaction(_rate(lambda r: r.essa_ops))),
    Figure(
        "mdc_pages_per_tx", "Read through the minidisk cache", "pages a transaction",
        _per_transaction(_rate(lambda run: run.mdc_hits + run.mdc_misses)),
        ",.0f", "host", "Cache pages per transaction").occasional(),
    PAGING_TIME := Figure(
        "paging_ms_per_tx", "Paging volumes' time", "ms a transaction",
        _per_transaction(_paging_ms_per_s), ",.1f", "host", "Paging per transaction, ms",
        "paging ms", is_charted=True).occasional(),
    MINIDISK_TIME := Figure(
        "minidisk_ms_per_tx", "Minidisks' time", "ms a transaction",
        _per_transaction(_minidisk_ms_per_s), ",.1f", "host", "Minidisks per transaction, ms",
        "disk ms", is_charted=True).occasional(),
    CPU_PER_TRANSACTION := Figure(
        "cpu_ms_per_tx", "CPU per transaction", "ms", lambda run: run.cpu_ms_per_tx,
        ",.1f", "host", column="CPU ms", is_charted=True),
    HOST_BUSY := Figure(
        "host_cpu_busy", "Host CPU busy", "", lambda run: run.host.cpu_busy if run.host else None,
        ".0%", "host"),
    HOST_MEMORY := Figure(
        "host_memory_mib", "Host memory", "MiB", lambda r: r.host.memory_mib if r.host else None,
        section="host"),
)
# fmt: on


def of_each_group(name: str) -> list[Figure]:
    def figure(
        like: Figure, label: str, column: str, of: Callable[[Group], float | None]
    ) -> Figure:
        def of_run(run: Run) -> float | None:
            return next((of(group) for group in run.groups if group.name == name), None)

        key, title = f"groups.{name}.{like.key}", f"{like.title} of {name}"
        return Figure(
            key, title, like.unit, of_run, like.style, None, label, column, like.is_charted
        )

    resident = Figure("resident_mib", "Resident memory", "MiB", RATE.of, is_charted=True)
    return [
        figure(RATE, f"{name}: transactions/s", "tx/s", lambda group: group.tx_per_s),
        figure(MEDIAN, "  latency p50, ms", "p50 ms", lambda group: group.latency_ms.p50),
        figure(TAIL, "  latency p99, ms", "p99 ms", lambda group: group.latency_ms.p99),
        figure(ERRORS, "  errors", "", lambda group: group.errors),
        figure(resident, "  resident, mean MiB", "resident MiB", lambda group: group.resident_mib),
    ]


def found_in(runs: Sequence[Run]) -> list[Figure]:
    """The catalogue without what none of these runs has, and the figures of their groups."""
    names = dict.fromkeys(group.name for run in runs for group in run.groups)
    own = (each for each in CATALOGUE if each.given is None or any(map(each.given, runs)))
    return [*own, *(figure for name in names for figure in of_each_group(name))]


def describes(figure: Figure, run: Run) -> bool:
    """A percentile of unlike groups together describes none of them."""
    return len(run.groups) < 2 or figure not in (MEDIAN, TAIL)


def label_of(figure: Figure) -> str:
    return figure.label or figure.full_title
