"""Charts of one run over time."""

from collections.abc import Callable
from statistics import fmean

from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.report.canvas import CROSS, DASHED, DOTTED, FAINT, INK, Canvas, Chart, Style, Styles
from cpsim.results.figures import PROVENANCE
from cpsim.results.schema import Run, Tick

# More points than this would only make the file larger.
MOST_POINTS = 300
MOST_GROUPS = 7

# From the bottom up: real storage, then xstor.
LAYERS: dict[str, tuple[str, Callable[[Tick], float]]] = {
    "guests, in storage": ("#0072b2", lambda tick: tick.resident_mib),
    "minidisk cache, in storage": ("#e69f00", lambda tick: tick.mdc_mib - tick.mdc_xstor_mib),
    "free storage": ("#e4e4e4", lambda tick: tick.free_mib),
    "guests, in xstor": ("#56b4e9", lambda tick: tick.xstor_mib - tick.mdc_xstor_mib),
    "minidisk cache, in xstor": ("#f0e442", lambda tick: tick.mdc_xstor_mib),
}
ACTIONS = {
    "shrink": ("told to shrink", Style("#d55e00", shape="triangle-down")),
    "grow": ("allowed to grow", Style("#009e73", shape="triangle-up")),
    "resend": ("told again", Style(FAINT, shape=CROSS)),
}


def frames(run: Run, subject: str, name: str) -> Chart:
    canvas, ticks = _canvas("Where the frames are", run, subject), _thinned(run)
    times, lows = [tick.time_s for tick in ticks], [0.0] * len(ticks)
    for label, (colour, size) in LAYERS.items():
        highs = [round(low + max(0.0, size(t)), 1) for low, t in zip(lows, ticks, strict=True)]
        if highs != lows:
            canvas.area(label, times, lows, highs, colour)
        lows = highs
    system, last = run.config.system, ticks[-1]
    level = [system.storage / MIB] * 2
    canvas.line("end of real storage", [times[0], times[-1]], level, Style(INK, DASHED))
    return _finish(canvas, run, name, "MiB", (system.storage + system.xstor) / MIB).captioned(
        f"See who holds the memory. At the end the guests have {last.resident_mib:,.0f} MiB of "
        f"real storage, and the minidisk cache has {last.mdc_mib:,.0f} MiB in storage and xstor. "
        f"The paging disks, which are not drawn, hold {run.paging_used_mib:,.0f} MiB."
    )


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
    times, styles = [tick.time_s for tick in ticks], Styles()
    for label, values in lines.items():
        if any(values):
            canvas.line(label, times, values, styles.dashed(label))
    top = max(value or 0 for values in lines.values() for value in values)
    return _finish(canvas, run, name, "MiB", top).captioned(
        "See whether resident memory falls when the workloads need less. Where it stays level, CP "
        "keeps pages that hold nothing of use."
    )


def decisions(run: Run, subject: str, name: str) -> Chart:
    canvas = _canvas("VMRM's decisions", run, subject)
    made = [decision for decision in run.vmrm_decisions if decision.guests]
    defined = max(run.config.storage_by_user().values()) / MIB
    sizes = [[guest.size_pages / PAGES_PER_MIB for guest in each.guests] for each in made]
    # Before the first decision no guest has a balloon, and the last one holds to the end.
    end_s = max([run.vmrm_decisions[-1].time_s, *(tick.time_s for tick in run.series[-1:])])
    times = [0, *(decision.time_s for decision in made), end_s]
    steps = [[defined], *sizes]
    steps.append(steps[-1])
    least, most = list(map(min, steps)), list(map(max, steps))
    if least != most:
        canvas.area("least to most", times, least, most, "#cce3f0", steps=True)
    canvas.line("mean size", times, list(map(fmean, steps)), Style("#0072b2"), steps=True)
    for action, (label, style) in ACTIONS.items():
        acted = [n for n, each in enumerate(made) if any(g.action == action for g in each.guests)]
        if acted:
            places = [made[n].time_s for n in acted], [fmean(sizes[n]) for n in acted]
            canvas.marks(label, *places, style)
    if floor := run.config.vmrm.floor / MIB:
        canvas.line("floor", [0, end_s], [floor] * 2, Style(FAINT, DOTTED))
    first = next((each for each in made if any(g.action == "shrink" for g in each.guests)), None)
    return _finish(canvas, run, name, "A guest's size, MiB", defined).captioned(
        f"VMRM first shrank a guest after {first.time_s:,.0f} s, and left the guests "
        f"{fmean(steps[-1]):,.0f} MiB each at the end. Its first reason was: {first.reason}."
        if first
        else "VMRM shrank no guest, so the line stays level."
    )


def _thinned(run: Run) -> list[Tick]:
    return [*run.series[: -1 : 1 + len(run.series) // MOST_POINTS], run.series[-1]]


def _canvas(title: str, run: Run, subject: str) -> Canvas:
    return Canvas(title, PROVENANCE[run.engine], subject, "" if run.trusted else "untrusted")


def _finish(canvas: Canvas, run: Run, name: str, y_label: str, top: float) -> Chart:
    if ends := [tick.time_s for tick in run.series if tick.phase == "measure"]:
        measured = [ends[-1] - run.seconds, ends[-1]]
        canvas.area("time measured", measured, [1.03 * top] * 2, [1.06 * top] * 2, FAINT)
    seconds = "Virtual seconds" if run.engine == "model" else "Seconds"
    return canvas.finish(name, f"{seconds} since CP started", y_label, (0, top))
