"""What is compared, and into which parts the cost of a transaction is divided."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from cpsim.results import figures
from cpsim.results.figures import Figure
from cpsim.results.schema import Run


@dataclass(frozen=True)
class Measure:
    figure: Figure
    # Anything less counts as this much, since a ratio of two trifles is only noise.
    floor: float
    more_is_better: bool = False


def _each(total: Callable[[Run], float | None]) -> Callable[[Run], float | None]:
    return lambda r: None if (value := total(r)) is None else value / max(1, r.transactions)


def _ms_each(key: str, title: str, seconds: Callable[[Run], float | None]) -> Figure:
    of = _each(lambda run: None if (value := seconds(run)) is None else 1000 * value)
    return Figure(key, title, "ms", of, ",.2f")


def _devices_s(run: Run) -> float | None:
    return run.host.device_cpu_s if run.host else None


def _guests_s(run: Run) -> float:
    return (run.cpu_s or 0) - (run.cp_cpu_s or 0) - (_devices_s(run) or 0)


def _paged(run: Run) -> int:
    own = run.xstor_in + run.xstor_out + run.dasd_in + run.dasd_out
    return own + run.guest_swap_in + run.guest_swap_out


def _failed_percent(run: Run) -> float:
    return 100 * run.errors / max(1, run.errors + run.transactions)


CPU = _ms_each("cpu_ms_per_tx", "CPU per transaction", lambda run: run.cpu_s)
JUDGED = (
    Measure(
        replace(figures.EQUIVALENT_RATE, key="tx_per_s", title="Throughput", unit="tx/s"),
        0.01,
        more_is_better=True,
    ),
    Measure(figures.MEDIAN, 1),
    Measure(CPU, 0.01),
    Measure(Figure("paged_per_tx", "Paging per transaction", "pages", _each(_paged), ",.1f"), 10),
    Measure(figures.HOST_MEMORY, 1),
    Measure(Figure("failed_percent", "Failed requests", "%", _failed_percent, ".2f"), 1),
)

GUESTS = _ms_each("guest_cpu_ms_per_tx", "The guests' CPUs", _guests_s)
DEVICES = _ms_each("device_cpu_ms_per_tx", "The emulator's devices", _devices_s)
CP = _ms_each("cp_cpu_ms_per_tx", "CP", lambda run: run.cp_cpu_s)
PROCESSOR_PARTS = GUESTS, DEVICES, CP
DISK_PARTS = figures.PAGING_TIME, figures.MINIDISK_TIME
# These do not drift with the host, so they often explain a change.
COUNTS = (
    figures.ESSAS,
    Figure(
        "faults_per_tx",
        "Discard faults per transaction",
        "",
        _each(lambda r: r.discard_faults),
        ",.2f",
    ),
)
