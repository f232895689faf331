"""Says of each line of a chart how its rate went, and what limited it."""

from itertools import groupby

from cpsim.report.layout import Layout
from cpsim.results.figures import EQUIVALENT_RATE
from cpsim.results.limits import limit_of
from cpsim.results.points import Point, is_dilated


def sentences(layout: Layout) -> dict[str, str]:
    """What to say of each line, after its name."""
    return {name: _sentence(layout, line) for name, line in layout.lines.items()}


def _sentence(layout: Layout, line: list[Point]) -> str:
    if layout.numeric:
        stretches = [list(alike) for _, alike in groupby(line, lambda p: limit_of(p).resource)]
    else:
        stretches = [[point] for point in line]
    clauses = []
    for stretch in stretches:
        first, last = stretch[0], stretch[-1]
        limit = limit_of(last)
        where = "" if first is last else f"at {layout.tick(last)}, "
        clauses.append(f"by {limit.resource}{layout.at(first, last)} ({where}{limit.evidence})")
    return f"{_course(layout, line)} It was limited {', and '.join(clauses)}."


def _course(layout: Layout, line: list[Point]) -> str:
    rate = EQUIVALENT_RATE.of
    peak, last = max(line, key=lambda point: point.value(rate)), line[-1]
    reached = "reached the equivalent of" if is_dilated(line) else "reached"
    text = f"{reached} {peak.value(rate):,.1f} transactions/s{layout.at(peak, peak)}"
    if peak is not last:
        text += f", against {last.value(rate):,.1f}{layout.at(last, last)}"
    return f"{text}."
