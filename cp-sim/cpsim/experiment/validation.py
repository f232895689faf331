"""How far the model is from the live engine on the same experiments."""

from collections.abc import Sequence
from dataclasses import dataclass

from cpsim.results import figures
from cpsim.results.schema import Run
from cpsim.results.table import markdown_table

AIM = 0.15
# A rate of pages under this on both engines is too small for a ratio to mean anything.
NEGLIGIBLE_PAGES_PER_S = 25.0
PAGE_RATES = (
    figures.STOLEN_UNUSED,
    figures.STOLEN_VOLATILE,
    figures.STOLEN_STABLE,
    figures.XSTOR_PAGING,
    figures.DASD_PAGING,
)


@dataclass(frozen=True)
class Comparison:
    case: str
    figure: figures.Figure
    live: Run
    model: Run

    @property
    def disagreement(self) -> float | None:
        """As a share of the live figure; None if that is zero and the model's is not."""
        live, model = (self.figure.of(run) or 0.0 for run in (self.live, self.model))
        if not live:
            return None if model else 0.0
        return model / live - 1

    @property
    def meets_aim(self) -> bool:
        return self.disagreement is not None and abs(self.disagreement) <= AIM


def compare(case: str, live: Run, model: Run) -> list[Comparison]:
    """The figures of one case, without those that are negligible on both engines."""
    runs = live, model
    sizes = {each: max(each.of(run) or 0 for run in runs) for each in PAGE_RATES}
    sizes[figures.CACHE_HITS] = max((run.mdc_hits + run.mdc_misses) / run.seconds for run in runs)
    sizes[figures.ESSAS] = max(run.essa_ops / run.seconds for run in runs)
    kept = (each for each, size in sizes.items() if size >= NEGLIGIBLE_PAGES_PER_S)
    return [Comparison(case, figure, live, model) for figure in (figures.RATE, *kept)]


def render(comparisons: Sequence[Comparison]) -> str:
    """A Markdown table, and its summary."""
    rows = []
    for each in comparisons:
        off = "live is 0" if each.disagreement is None else f"{each.disagreement:+.0%}"
        values = map(each.figure.text, (each.live, each.model))
        mark = "" if each.meets_aim else "* "
        rows.append([each.case, figures.label_of(each.figure), *values, mark + off])
    table = markdown_table(("Case", "Figure", "Live", "Model", "Off by"), rows, names=2)
    met = sum(each.meets_aim for each in comparisons)
    agreeing = f"{met} of {len(comparisons)} figures agree within {AIM:.0%}"
    summary = f"{agreeing}; the others are marked *."
    left_out = f"Rates under {NEGLIGIBLE_PAGES_PER_S:g} pages/s on both engines are left out."
    return "\n".join([table, "", summary, left_out])
