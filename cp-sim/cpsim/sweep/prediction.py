"""A live sweep's points beside the model's prediction for each."""

from cpsim.results.figures import EQUIVALENT_RATE, HOST_BUSY, RATE
from cpsim.results.points import Point, points_of
from cpsim.results.result import Result
from cpsim.results.summary import WIDTH
from cpsim.results.table import grid, plain_lines

HEADINGS = (
    "dilation",
    "live\ntx/s",
    "live\nequivalent",
    "modelled\nequivalent",
    "errors",
    "bad\nbodies",
    "host CPU\nbusy",
    "peak host\nMiB",
    "wall\nminutes",
)


def render(live: Result, model: Result) -> str:
    predictions = {point.first.config: point for point in points_of(model.runs)}
    rows = (
        [point.marked(point.first.name), *_cells(point, predictions.get(point.first.config))]
        for point in points_of(live.runs)
    )
    title = "\nLive, beside the model at the same dilation"
    remark = "\nErrors, bad bodies, memory and time are of whole runs, from the boot on."
    return "\n".join(plain_lines(WIDTH, title, grid(["point", *HEADINGS], rows), remark))


def _cells(live: Point, model: Point | None) -> list[str]:
    hosts = [run.host for run in live.runs if run.host]
    return [
        f"{live.first.config.run.dilation:g}",
        live.cell(RATE),
        live.cell(EQUIVALENT_RATE),
        model.marked(model.cell(EQUIVALENT_RATE)) if model else "-",
        f"{sum(run.whole_run.errors for run in live.runs):,}",
        f"{sum(run.whole_run.bad_bodies for run in live.runs):,}",
        f"{live.value(HOST_BUSY.of):.0%}",
        f"{max(host.peak_memory_mib for host in hosts):,.0f}",
        f"{max(host.wall_seconds for host in hosts) / 60:.1f}",
    ]
