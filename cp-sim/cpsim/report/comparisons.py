"""Charts that set modes against each other: lines along a numeric key, or else bars."""

from collections.abc import Mapping

from cpsim.report.canvas import Bar, Canvas, Chart, Styles
from cpsim.report.layout import Layout
from cpsim.results import figures
from cpsim.results.figures import Figure
from cpsim.results.points import UNTRUSTED, Point

# Latencies that span more than this factor get a logarithmic axis.
WIDEST_LINEAR_RANGE = 30
COSTS = {
    "CP's paging disks": (figures.PAGING_TIME, "#d55e00"),
    "guests' own disks": (figures.MINIDISK_TIME, "#56b4e9"),
    "processors": (figures.CPU_PER_TRANSACTION, "#333333"),
}


def compare(layout: Layout, figure: Figure) -> Chart:
    canvas = _canvas(layout, figure.title)
    return (_lines if layout.numeric else _bars)(canvas, layout, figure)


def costs(layout: Layout, rivals: Mapping[str, Point], where: str) -> Chart:
    """What a request takes of each resource."""
    bars = []
    for name, point in rivals.items():
        parts = {
            label: (point.value(figure.of), colour) for label, (figure, colour) in COSTS.items()
        }
        total = sum(length for length, _ in parts.values())
        bars.append(Bar(point.marked(name), parts, f"{total:,.1f}"))
    canvas = _canvas(layout, "What one request costs", where.strip())
    return canvas.bars("costs", "ms of the disks' and processors' time", bars)


def _canvas(layout: Layout, title: str, subject: str = "") -> Canvas:
    caveat = "" if all(point.trusted for point in layout.points) else "* untrusted"
    return Canvas(title, layout.provenance, subject or layout.points[0].first.sweep.case, caveat)


def _lines(canvas: Canvas, layout: Layout, figure: Figure) -> Chart:
    values = [value for point in layout.points if (value := point.value(figure.of))]
    is_wide = bool(values) and max(values) > WIDEST_LINEAR_RANGE * min(values)
    logarithmic = is_wide and figure.key.endswith((figures.MEDIAN.key, figures.TAIL.key))
    styles = Styles()
    for name, line in layout.lines.items():
        places, means = [*map(layout.position, line)], [point.mean(figure.of) for point in line]
        heights = [
            mean.value if mean and (mean.value or not logarithmic) else None for mean in means
        ]
        # An interval can reach down to zero, which a logarithmic axis lacks.
        margins = [m and m.margin and min(m.margin, 0.99 * m.value) for m in means]
        margins = margins if logarithmic else [mean and mean.margin for mean in means]
        canvas.line(name, places, heights, styles.marked(line[0].first.mode), margins)
        for point, place, height in zip(line, places, heights, strict=True):
            if not point.trusted and height is not None:
                canvas.texts([place], [height], UNTRUSTED)
    least = (0, 100) if figure is figures.PROCESSOR else (0, 0)
    return canvas.finish(
        figure.key,
        layout.axis_title,
        figure.unit + ", logarithmic" * logarithmic,
        (min(values), max(values)) if logarithmic else least,
        logarithmic,
        dict(sorted((layout.position(point), layout.tick(point)) for point in layout.points)),
    )


def _bars(canvas: Canvas, layout: Layout, figure: Figure) -> Chart:
    styles, bars = Styles(), list[tuple[str, Bar]]()
    for name, line in layout.lines.items():
        colour = styles.marked(line[0].first.mode).colour
        for point in line:
            value, margin = point.mean(figure.of) or (0, None)
            label = point.marked(name + layout.at(point, point))
            bar = Bar(label, {"": (value, colour)}, point.cell(figure), margin)
            bars.append((layout.tick(point), bar))
    ticks = [tick for tick, _ in bars]
    bars.sort(key=lambda each: ticks.index(each[0]))
    return canvas.bars(figure.key, figure.unit, [bar for _, bar in bars])
