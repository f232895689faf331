"""How far the model is from the live engine on the same experiments."""

from collections.abc import Sequence
from dataclasses import dataclass

from cpsim.types import Json

AIM = 0.15
# A rate of pages under this on both engines is too small for a ratio to mean anything.
NEGLIGIBLE_PAGES_PER_S = 25.0
PAGE_RATES = {
    "Stolen unused": ("stolen_unused",),
    "Stolen volatile": ("stolen_volatile",),
    "Stolen stable": ("stolen_stable",),
    "Xstor in + out": ("xstor_in", "xstor_out"),
    "DASD in + out": ("dasd_in", "dasd_out"),
}


@dataclass(frozen=True)
class Figure:
    case: str
    name: str
    live: float
    model: float

    @property
    def disagreement(self) -> float | None:
        """As a share of the live figure; None if that is zero and the model's is not."""
        if not self.live:
            return None if self.model else 0.0
        return self.model / self.live - 1

    @property
    def meets_aim(self) -> bool:
        return self.disagreement is not None and abs(self.disagreement) <= AIM


def compare(case: str, live: Json, model: Json) -> list[Figure]:
    """The figures of one case, without those that are negligible on both engines."""
    figures = [Figure(case, "Transactions/s", live["tx_per_s"], model["tx_per_s"])]
    for name, counters in PAGE_RATES.items():
        rates = _rate(live, *counters), _rate(model, *counters)
        if max(rates) >= NEGLIGIBLE_PAGES_PER_S:
            figures.append(Figure(case, f"{name}, pages/s", *rates))
    if max(_rate(run, "mdc_hits", "mdc_misses") for run in (live, model)) >= NEGLIGIBLE_PAGES_PER_S:
        hits = (100 * (run["mdc_hit_ratio"] or 0) for run in (live, model))
        figures.append(Figure(case, "MDC hits, %", *hits))
    return figures


def render(figures: Sequence[Figure]) -> str:
    """A Markdown table, and its summary."""
    rows = [("Case", "Figure", "Live", "Model", "Off by"), *map(_cells, figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["| " + " | ".join(map(_pad, range(len(widths)), row, widths)) + " |" for row in rows]
    rule = ("-" * (w + 1) + ("-" if column < 2 else ":") for column, w in enumerate(widths))
    lines.insert(1, "|" + "|".join(rule) + "|")
    met = sum(figure.meets_aim for figure in figures)
    return "\n".join(lines) + (
        f"\n\n{met} of {len(figures)} figures agree within {AIM:.0%}; the others are marked *.\n"
        f"Rates under {NEGLIGIBLE_PAGES_PER_S:g} pages/s on both engines are left out."
    )


def _rate(run: Json, *counters: str) -> float:
    return float(sum(run[name] for name in counters) / run["seconds"])


def _cells(figure: Figure) -> tuple[str, str, str, str, str]:
    off = "live is 0" if figure.disagreement is None else f"{figure.disagreement:+.0%}"
    mark = "" if figure.meets_aim else "* "
    return figure.case, figure.name, f"{figure.live:,.1f}", f"{figure.model:,.1f}", mark + off


def _pad(column: int, text: str, width: int) -> str:
    return text.ljust(width) if column < 2 else text.rjust(width)
