"""Charts of one run over time."""

from collections.abc import Callable
from statistics import fmean

from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.report.canvas import Canvas, Chart
from cpsim.results.figures import PROVENANCE
from cpsim.results.schema import Run, Tick

# More points than this would only make the file larger.
MOST_POINTS = 300
MOST_GROUPS = 7

# From the bottom up: real storage, then xstor.
LAYERS: dict[str, tuple[str, Callable[[Tick], float]]] = {
    "guests, storage": ("#0072b2", lambda tick: tick.resident_mib),
    "MDC, storage": ("#009e73", lambda tick: tick.mdc_mib - tick.mdc_xstor_mib),
    "free storage": ("#e4e4e4", lambda tick: tick.free_mib),
    "guests, xstor": ("#8ecdf0", lambda tick: tick.xstor_mib - tick.mdc_xstor_mib),
    "MDC, xstor": ("#96dcc3", lambda tick: tick.mdc_xstor_mib),
}
ACTIONS = {
    "shrink": ("v", "#d55e00", "told to shrink"),
    "grow": ("^", "#009e73", "allowed to grow"),
    "resend": ("x", "#555555", "told again"),
}


def frames(run: Run, subject: str, name: str) -> Chart:
    canvas = _canvas("Where the frames are", run, subject)
    ticks = _thinned(run)
    areas = canvas.axes.stackplot(
        [tick.time_s for tick in ticks],
        [[max(0.0, size(tick)) for tick in ticks] for _, size in LAYERS.values()],
        colors=[colour for colour, _ in LAYERS.values()],
    )
    for area, label in zip(areas, LAYERS, strict=True):
        canvas.explain(area, label)
    system = run.config.system
    canvas.explain(canvas.axes.axhline(system.storage / MIB, color="black", lw=0.8), "real storage")
    canvas.axes.set_ylim(0, 1.1 * (system.storage + system.xstor) / MIB)
    canvas.axes.margins(x=0)
    return _finish(canvas, run, name, "MiB")


def has_demand(run: Run) -> bool:
    return any(tick.groups or tick.held_mib is not None for tick in run.series)


def demand(run: Run, subject: str, name: str) -> Chart:
    """Whether memory follows what the workloads need."""
    canvas = _canvas("Memory and demand", run, subject)
    ticks = _thinned(run)
    lines: dict[str, list[float | None]] = {
        "held by the workloads": [tick.held_mib for tick in ticks],
        "guests, resident": [tick.resident_mib for tick in ticks],
        "host, for CP and guests": [tick.host_mib for tick in ticks],
    }
    for group in list(ticks[0].groups)[:MOST_GROUPS]:
        sizes = (tick.groups.get(group) for tick in ticks)
        lines[f"{group}, resident"] = [size.resident_mib if size else None for size in sizes]
    for number, (label, values) in enumerate(lines.items()):
        if any(values):
            heights = [float("nan") if value is None else value for value in values]
            times, dashes = [tick.time_s for tick in ticks], "-" if number else "--"
            (line,) = canvas.axes.plot(times, heights, color=f"C{number}", ls=dashes)
            canvas.explain(line, label)
    canvas.axes.set_ylim(0, 1.08 * canvas.axes.get_ylim()[1])
    return _finish(canvas, run, name, "MiB")


def decisions(run: Run, subject: str, name: str) -> Chart:
    canvas = _canvas("VMRM's decisions", run, subject)
    axes, made = canvas.axes, [decision for decision in run.vmrm_decisions if decision.guests]
    defined = max(run.config.storage_by_user().values()) / MIB
    sizes = [[guest.size_pages / PAGES_PER_MIB for guest in each.guests] for each in made]
    # Before the first decision no guest has a balloon, and the last one holds to the end.
    end_s = max([run.vmrm_decisions[-1].time_s, *(tick.time_s for tick in run.series[-1:])])
    times = [0, *(decision.time_s for decision in made), end_s]
    steps = [[defined], *sizes]
    steps.append(steps[-1])
    (line,) = axes.step(times, list(map(fmean, steps)), where="post", color="#0072b2")
    canvas.explain(line, "mean size")
    least, most = list(map(min, steps)), list(map(max, steps))
    if least != most:
        band = axes.fill_between(times, least, most, step="post", color="#0072b2", alpha=0.2, lw=0)
        canvas.explain(band, "least to most")
    for action, (marker, colour, label) in ACTIONS.items():
        acted = [n for n, each in enumerate(made) if any(g.action == action for g in each.guests)]
        if acted:
            places = [made[n].time_s for n in acted], [fmean(sizes[n]) for n in acted]
            canvas.explain(axes.plot(*places, marker, color=colour)[0], label)
    if floor := run.config.vmrm.floor / MIB:
        canvas.explain(axes.axhline(floor, color="#555555", ls="--", lw=0.8), "floor")
    axes.set_ylim(0, 1.12 * defined)
    return _finish(canvas, run, name, "Size that VMRM leaves a guest, MiB")


def _thinned(run: Run) -> list[Tick]:
    return [*run.series[: -1 : 1 + len(run.series) // MOST_POINTS], run.series[-1]]


def _canvas(title: str, run: Run, subject: str) -> Canvas:
    return Canvas(title, PROVENANCE[run.engine], subject, "" if run.trusted else "untrusted")


def _finish(canvas: Canvas, run: Run, name: str, y_label: str) -> Chart:
    if ends := [tick.time_s for tick in run.series if tick.phase == "measure"]:
        bar = canvas.axes.axvspan(ends[-1] - run.seconds, ends[-1], 0.965, 0.99, color="#e69f00")
        canvas.explain(bar, "measured")
    seconds = "Virtual seconds" if run.engine == "model" else "Seconds"
    return canvas.finish(name, f"{seconds} since CP started", y_label)
