"""A live sweep's points beside the model's prediction for each."""

from rich import box
from rich.table import Table

from cpsim.analysis.figures import EQUIVALENT_RATE, RATE, Point, points_of
from cpsim.analysis.schema import Result, Run, describe
from cpsim.experiment.table import plain_lines
from cpsim.sweep.summary import WIDTH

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
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("point", overflow="fold")
    for heading in HEADINGS:
        table.add_column(heading, justify="right", overflow="fold")
    for point in points_of(live.runs):
        name = describe(point.first.mode, point.first.sweep)
        table.add_row(point.marked(name), *_cells(point, predictions.get(point.first.config)))
    title = "\nLive, beside the model at the same dilation"
    remark = "\nErrors, bad bodies, memory and time are of whole runs, from the boot on."
    return "\n".join(plain_lines(WIDTH, title, table, remark))


def _cells(live: Point, model: Point | None) -> list[str]:
    return [
        f"{live.first.config.run.dilation:g}",
        live.cell(RATE),
        live.cell(EQUIVALENT_RATE),
        model.marked(model.cell(EQUIVALENT_RATE)) if model else "-",
        *(
            f"{sum(run.fields['whole_run'][name] for run in live.runs):,}"
            for name in ("errors", "bad_bodies")
        ),
        f"{live.value(lambda run: _host(run, 'cpu_busy')):.0%}",
        f"{max(_host(run, 'peak_memory_mib') for run in live.runs):,.0f}",
        f"{max(_host(run, 'wall_seconds') for run in live.runs) / 60:.1f}",
    ]


def _host(run: Run, name: str) -> float:
    return float(run.fields["host"][name])
