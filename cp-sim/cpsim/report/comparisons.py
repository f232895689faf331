"""Charts that set modes against each other: lines along a numeric key, or else bars."""

from collections import Counter
from collections.abc import Iterator, Sequence

from matplotlib.ticker import LogLocator

from cpsim.report.canvas import Canvas, Chart, shortened, wrapped
from cpsim.report.layout import Layout
from cpsim.results import figures
from cpsim.results.figures import Figure
from cpsim.results.points import UNTRUSTED, Point

# Okabe and Ito's palette, which colour-blind readers can tell apart. A mode keeps its colour.
COLOURS = {
    "none": "#d55e00",
    "partition": "#555555",
    "cmm1": "#e69f00",
    "cmma": "#0072b2",
    "cmma-unused": "#cc79a7",
    "both": "#009e73",
}
OTHER_COLOURS = ("#56b4e9", "#000000", "#8c564b", "#999933")
# Hollow marks of different shapes stay visible where lines coincide.
MARKERS = "os^Dvp<>"
DASHES = ("-", "--", ":", "-.")
HATCHES = ("", "///", "...", "xxx")
MOST_TICKS = 12
MOST_BAR_LABELS = 8
# Latencies that span more than this factor get a logarithmic axis.
WIDEST_LINEAR_RANGE = 30


def compare(layout: Layout, figure: Figure) -> Chart:
    caveat = "" if all(point.trusted for point in layout.points) else "* untrusted"
    title = shortened(figure.title, 40)
    canvas = Canvas(title, layout.provenance, layout.points[0].first.sweep.case, caveat)
    unit = figure.unit
    (_lines if layout.numeric else _bars)(canvas, layout, figure)
    values = [value for point in layout.points if (value := point.value(figure.of))]
    wide = values and max(values) > WIDEST_LINEAR_RANGE * min(values)
    if wide and layout.numeric and figure.key.endswith((figures.MEDIAN.key, figures.TAIL.key)):
        _logarithmic(canvas)
        unit += ", logarithmic"
    elif figure is figures.PROCESSOR:
        canvas.axes.set_ylim(0, max([100, *values]) * 1.05)
    else:
        canvas.axes.set_ylim(0, 1.06 * canvas.axes.get_ylim()[1] if values else 1)
    return canvas.finish(figure.key, layout.axis_title, unit)


def _styled_lines(layout: Layout) -> Iterator[tuple[str, list[Point], str, int]]:
    """Each with its name, its colour, and how many earlier lines have the same mode."""
    colours, seen = dict(COLOURS), Counter[str]()
    for name, line in layout.lines.items():
        mode = line[0].first.mode
        spare = OTHER_COLOURS[(len(colours) - len(COLOURS)) % len(OTHER_COLOURS)]
        yield name, line, colours.setdefault(mode, spare), seen[mode]
        seen[mode] += 1


def _heights(line: list[Point], figure: Figure) -> tuple[list[float], list[float] | None]:
    """Values and margins. NaN leaves a gap."""
    means = [point.mean(figure.of) for point in line]
    margins = [(mean.margin or 0.0) if mean else 0.0 for mean in means]
    values = [mean.value if mean else float("nan") for mean in means]
    return values, margins if any(margins) else None


def _mark_untrusted(
    canvas: Canvas, line: list[Point], places: Sequence[float], values: Sequence[float]
) -> None:
    for point, place in zip(line, zip(places, values, strict=True), strict=True):
        if not point.trusted:
            canvas.axes.annotate(
                UNTRUSTED,
                place,
                (0, 8),
                textcoords="offset points",
                color="#a32a00",
                size=14,
                ha="center",
            )


def _lines(canvas: Canvas, layout: Layout, figure: Figure) -> None:
    for number, (name, line, colour, variant) in enumerate(_styled_lines(layout)):
        values, margins = _heights(line, figure)
        places = [layout.position(point) for point in line]
        _mark_untrusted(canvas, line, places, values)
        drawn = canvas.axes.errorbar(
            places,
            values,
            margins,
            color=colour,
            linestyle=DASHES[variant % len(DASHES)],
            marker=MARKERS[number % len(MARKERS)],
            markerfacecolor="none",
            capsize=3,
        )
        drawn.lines[0].set(clip_on=False, in_layout=False)  # Marks at zero stay whole.
        canvas.explain(drawn.lines[0], name)
    ticks = {layout.position(point): layout.tick(point) for point in layout.points}
    # A label too close to the one before it is left out.
    gap, shown = (max(ticks) - min(ticks)) / MOST_TICKS, [min(ticks)]
    for position in sorted(ticks)[1:]:
        if position - shown[-1] >= gap:
            shown.append(position)
    canvas.axes.set_xticks(shown, wrapped([ticks[position] for position in shown]))


def _bars(canvas: Canvas, layout: Layout, figure: Figure) -> None:
    groups = list(dict.fromkeys(map(layout.tick, layout.points) if layout.axis else layout.lines))
    width = 0.8 / len(layout.lines) if layout.axis else 0.6
    for number, (name, line, colour, variant) in enumerate(_styled_lines(layout)):
        values, margins = _heights(line, figure)
        shift = (number + 0.5) * width - 0.4
        places = [groups.index(layout.tick(p)) + shift if layout.axis else number for p in line]
        _mark_untrusted(canvas, line, places, values)
        bars = canvas.axes.bar(
            places,
            values,
            width,
            yerr=margins,
            capsize=3,
            color=colour,
            edgecolor="white",
            hatch=HATCHES[variant % len(HATCHES)],
        )
        if len(layout.points) <= MOST_BAR_LABELS:
            labels = [point.cell(figure).partition(" ")[0] for point in line]
            canvas.axes.bar_label(bars, labels, padding=2)
        if layout.axis:
            canvas.explain(bars[0], name)
    canvas.axes.set_xticks(range(len(groups)), wrapped(groups))
    canvas.axes.set_xlim(-0.7, len(groups) - 0.3)


def _logarithmic(canvas: Canvas) -> None:
    plain = canvas.axes.yaxis.get_major_formatter()
    canvas.axes.set_yscale("log")
    canvas.axes.yaxis.set_major_formatter(plain)
    canvas.axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    canvas.axes.minorticks_off()
