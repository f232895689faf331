"""The look of all charts, and how one becomes SVG."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

WIDTH_INCHES = 5.6
HEIGHT_INCHES = 3.5
LEGEND_ROW_INCHES = 0.2
LEGEND_CHARACTERS = 68
LONGEST_LABEL = 60

STYLE = {
    "text.parse_math": False,  # A dollar sign in a user's name is a dollar sign.
    "svg.fonttype": "none",
    "svg.hashsalt": "cpsim",  # The same result gives the same bytes.
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e2e2e2",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    svg: str

    @property
    def inline_svg(self) -> str:
        """Without the prologue, and without group ids, which every chart has the same."""
        return re.sub(r'<g id="[^"]*"', "<g", self.svg[self.svg.index("<svg") :])


@contextmanager
def styled() -> Iterator[None]:
    """Charts are drawn in here, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that we need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def shortened(text: str, most: int = LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


class Canvas:
    def __init__(self, title: str, provenance: str, subject: str = "", caveat: str = "") -> None:
        self._title = f"{title} ({provenance})"
        self._caveat = caveat
        self._subject = subject
        self._legend: list[tuple[Artist, str]] = []
        self._figure = Figure(figsize=(WIDTH_INCHES, HEIGHT_INCHES), layout="constrained")
        self.axes: Axes = self._figure.add_subplot()
        self.axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))

    def explain(self, mark: Artist, label: str) -> None:
        self._legend.append((mark, shortened(label)))

    def finish(self, name: str, x_label: str, y_label: str) -> Chart:
        self.axes.set(xlabel=x_label, ylabel=y_label)
        self.axes.set_title(self._title, pad=20 if self._subject else 8)
        self.axes.annotate(
            shortened(self._subject),
            (0, 1),
            (0, 6),
            xycoords="axes fraction",
            textcoords="offset points",
            color="#444444",
        )
        if self._caveat:
            self.axes.set_title(self._caveat, loc="right", color="#a32a00", size=9)
        if self._legend:
            self._add_legend()
        title = f"{self._title}: {self._subject}" if self._subject else self._title
        svg = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self._figure.savefig(svg, format="svg", metadata=metadata)
        return Chart(name, title, svg.getvalue())

    def _add_legend(self) -> None:
        marks, labels = zip(*self._legend, strict=True)
        columns = max(1, LEGEND_CHARACTERS // (max(map(len, labels)) + 6))
        rows = -(-len(labels) // columns)
        self._figure.set_figheight(HEIGHT_INCHES + rows * LEGEND_ROW_INCHES)
        self._figure.legend(marks, labels, loc="outside lower center", ncols=columns)


def wrapped(labels: Sequence[str]) -> list[str]:
    """Labels that fit side by side under a chart."""
    width = max(4, LEGEND_CHARACTERS // len(labels))
    return [textwrap.fill(shortened(label, 3 * width), width) for label in labels]
