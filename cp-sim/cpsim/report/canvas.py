"""Every chart, in reports and in the lab, as a Vega specification.

A report turns that into SVG here. The lab gives it to Vega in the browser.
"""

import json
import resource
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import NamedTuple

from cpbase.units import GIB
from cpsim.types import Json

SIZE = 430, 200
LONGEST_LABEL = 60
# About so many of a legend's characters fit beside each other in a pixel of the width.
LEGEND_CHARACTERS_PER_PIXEL = 0.15
INK, FAINT, ALERT = "#1c1c1c", "#555555", "#a32a00"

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
DASHES = SOLID, DASHED, DOTTED, _ = (1, 0), (7, 4), (2, 3), (9, 3, 2, 3)
# Hollow marks of different shapes stay visible where lines coincide.
SHAPES = "circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-left", "cross"
CROSS = "M-1,-1L1,1M-1,1L1,-1"
_SHORT_LINE = "M-2.4,0L2.4,0"

# Vega's JavaScript engine reserves most of these addresses, and ends the process if it cannot.
_ADDRESS_BYTES = 80 * GIB
_NOT_DRAWN = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 460 50" font-size="13">'
    '<text y="20">{}</text>'
    '<text y="40">cannot be drawn while ulimit -v allows less than 80G.</text></svg>'
)
_FONT = "Arial, Liberation Sans, Helvetica, sans-serif"
_CONFIG = {
    "aria": False,  # The page gives each chart a sentence instead.
    "text": {"font": _FONT, "fontSize": 13, "fill": INK},
    "title": {"anchor": "start", "frame": "bounds", "font": _FONT, "fontSize": 15, "offset": 10}
    | {"subtitleFont": _FONT, "subtitleFontSize": 12, "subtitleColor": FAINT},
    "axis": {"labelFont": _FONT, "labelFontSize": 12, "gridColor": "#e2e2e2"}
    | {"titleFont": _FONT, "titleFontSize": 12, "titleFontWeight": "normal", "titlePadding": 6}
    | {"labelOverlap": True, "labelSeparation": 6},
    "legend": {"labelFont": _FONT, "labelFontSize": 12, "labelLimit": 0, "orient": "bottom"}
    | {"direction": "horizontal", "columnPadding": 24, "offset": 8, "symbolStrokeWidth": 2}
    | {"symbolSize": 90, "labelOffset": 10},
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    spec: Json
    # What to see in it.
    caption: str = ""

    @cached_property
    def svg(self) -> str:
        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY and limit < _ADDRESS_BYTES:
            return _NOT_DRAWN.format(escape(self.spec["title"]["text"]))
        import vl_convert  # A browser has no need of it.

        return vl_convert.vega_to_svg(json.dumps(self.spec), allowed_base_urls=[])

    def captioned(self, caption: str) -> "Chart":
        return replace(self, caption=caption)


class Style(NamedTuple):
    colour: str
    dash: Sequence[int] = SOLID
    shape: str = ""


class Styles:
    """Gives a chart's lines styles that differ in more than their colour."""

    def __init__(self) -> None:
        self._colours, self._seen = dict(COLOURS), Counter[str]()

    def marked(self, mode: str) -> Style:
        spare = OTHER_COLOURS[(len(self._colours) - len(COLOURS)) % len(OTHER_COLOURS)]
        dash, shape = self._seen[mode] % len(DASHES), self._seen.total() % len(SHAPES)
        self._seen[mode] += 1
        return Style(self._colours.setdefault(mode, spare), DASHES[dash], SHAPES[shape])

    def dashed(self, mode: str) -> Style:
        """For lines with too many points to mark."""
        dash = DASHES[self._seen.total() % len(DASHES)]
        return Style(self.marked(mode).colour, dash)


class Bar(NamedTuple):
    label: str
    # From the left, the length and colour of each part. One with a name is in the legend.
    parts: Mapping[str, tuple[float, str]]
    text: str
    margin: float | None = None


def shortened(text: str, most: int = LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


class Canvas:
    """Each call adds a layer, whose rows are the data set `layer-N`. None leaves a gap."""

    def __init__(
        self,
        title: str,
        provenance: str,
        subject: str = "",
        caveat: str = "",
        size: tuple[int, int] = SIZE,
    ) -> None:
        self._title, self._size = f"{shortened(title, 44)} ({provenance})", size
        self._subject, self._caveat = shortened(subject), caveat
        self._data: list[Json] = []
        self._marks: list[Json] = []
        self._legend: list[Json] = []

    def line(
        self,
        label: str,
        xs: Sequence[float],
        ys: Sequence[float | None],
        style: Style,
        margins: Sequence[float | None] = (),
        steps: bool = False,
    ) -> None:
        look = _values(stroke=style.colour, strokeWidth=2.2, strokeDash=style.dash)
        look |= _values(interpolate="step-after" if steps else "linear", strokeJoin="round")
        self._layer("line", _rows(x=xs, y=ys), look | {"defined": {"signal": "isValid(datum.y)"}})
        if style.shape:
            self.marks("", xs, ys, style)
        known = zip(xs, ys, margins, strict=False)
        if ends := [{"x": x, "y": y + m, "y2": max(0, y - m)} for x, y, m in known if y and m]:
            self._layer("rule", ends, _values(stroke=style.colour, strokeWidth=1.5))
        self._explain(label, style)

    def marks(
        self, label: str, xs: Sequence[float], ys: Sequence[float | None], style: Style
    ) -> None:
        rows = [row for row in _rows(x=xs, y=ys) if row["y"] is not None]
        look = _values(stroke=style.colour, shape=style.shape, size=70, strokeWidth=1.6)
        self._layer("symbol", rows, look)
        self._explain(label, style)

    def area(
        self,
        label: str,
        xs: Sequence[float],
        lows: Sequence[float],
        highs: Sequence[float],
        colour: str,
        steps: bool = False,
    ) -> None:
        look = _values(fill=colour, interpolate="step-after" if steps else "linear")
        self._layer("area", _rows(x=xs, y=highs, y2=lows), look)
        self._explain(label, Style(colour, shape="square"), filled=True)

    def texts(self, xs: Sequence[float], ys: Sequence[float], text: str) -> None:
        """A warning sign above each of these points."""
        look = _values(text=text, fill=ALERT, fontSize=20, align="center", dy=-2)
        self._layer("text", _rows(x=xs, y=ys), look)

    def finish(
        self,
        name: str,
        x_label: str,
        y_label: str,
        least_range: tuple[float, float] = (0, 0),
        logarithmic: bool = False,
        ticks: Mapping[float, str] | None = None,
    ) -> Chart:
        """The vertical axis covers at least `least_range`."""
        names = [data["name"] for data in self._data]
        has_values = any(row["y"] for data in self._data for row in data["values"])
        heights = [{"data": each, "field": field} for each in names for field in ("y", "y2")]
        least = least_range if has_values or any(least_range) else (0, 1)
        scales: list[Json] = [
            {"name": "x", "range": "width", "zero": False, "padding": 12 if ticks else 0}
            | {"domain": {"fields": [{"data": each, "field": "x"} for each in names]}},
            {"name": "y", "range": "height", "type": "log" if logarithmic else "linear"}
            | {"domain": {"fields": [*heights, least]}, "nice": True, "zero": not logarithmic},
        ]
        across: Json = {
            "scale": "x",
            "orient": "bottom",
            "title": shortened(x_label),
            "tickCount": 6,
        }
        if ticks:
            scales.append(_lookup("tick", [*ticks], [shortened(t, 16) for t in ticks.values()]))
            across |= {"values": [*ticks], "encode": _labels_from("tick"), "tickCount": len(ticks)}
        up = {"scale": "y", "orient": "left", "title": y_label, "grid": True, "minExtent": 42}
        up |= {"tickCount": 4, "format": ",~r" if logarithmic else ",~f"}
        if logarithmic:
            up["values"] = [10**power for power in range(-3, 9)]
        return self._chart(name, self._size[1], scales, [across, up])

    def bars(self, name: str, unit: str, bars: Sequence[Bar]) -> Chart:
        """Lying bars, each under its label, so that no label is cut or needs a colour."""
        pitch, parts, ends = 44, list[Json](), list[Json]()
        for number, bar in enumerate(bars):
            start, top = 0.0, number * pitch + 20
            for length, colour in bar.parts.values():
                parts.append({"x": start, "x2": start + length, "top": top, "colour": colour})
                start += length
            margin, label = bar.margin or 0, shortened(bar.label)
            end = {"x": start + margin, "x2": max(0, start - margin), "top": top}
            ends.append(end | {"label": label, "text": bar.text})
        for label, (_, colour) in bars[0].parts.items():
            self._explain(label, Style(colour, shape="square"), filled=True)

        def below_top(pixels: int) -> Json:
            return {"y": {"field": "top", "offset": pixels}}

        filled = {"fill": {"field": "colour"}} | _values(height=18, stroke="white", strokeWidth=0.5)
        self._layer("rect", parts, below_top(0) | filled)
        self._layer(
            "rule", [e for e in ends if e["x"] != e["x2"]], below_top(9) | _values(stroke=INK)
        )
        words = [{key: end[key] for key in ("x", "top", "label", "text")} for end in ends]
        beside = {"text": {"field": "text"}} | _values(dx=6, fontWeight="bold")
        self._layer("text", words, below_top(14) | beside)
        self._layer("text", words, below_top(-5) | {"text": {"field": "label"}} | _values(x=2))
        longest = max(end["x"] for end in ends) or 1
        room = self._size[0] - 8 * max(len(bar.text) for bar in bars)
        scale = {"name": "x", "domain": [0, longest], "range": [0, max(room, self._size[0] // 2)]}
        axis = {"scale": "x", "orient": "bottom", "title": unit, "tickCount": 5, "format": ",~f"}
        return self._chart(name, len(bars) * pitch + 4, [scale], [axis])

    def _layer(self, kind: str, rows: list[Json], look: Json) -> None:
        name, fields = f"layer-{len(self._data)}", rows[0] if rows else ("x", "y")
        places = {f: {"scale": f[0], "field": f} for f in ("x", "x2", "y", "y2") if f in fields}
        self._data.append({"name": name, "values": rows})
        encode = {"update": places | look}
        self._marks.append({"type": kind, "from": {"data": name}, "encode": encode})

    def _explain(self, label: str, style: Style, filled: bool = False) -> None:
        if label:
            look = {"stroke": style.colour, "fill": style.colour if filled else "transparent"}
            look["shape"] = style.shape or _SHORT_LINE
            more = {"strokeDash": SOLID if style.shape else style.dash, "label": shortened(label)}
            self._legend.append(look | more)

    def _chart(self, name: str, height: int, scales: list[Json], axes: list[Json]) -> Chart:
        below = [each for each in (self._subject, self._caveat) if each]
        title: Json = {"text": self._title} | ({"subtitle": below} if below else {})
        spec = {
            "width": self._size[0],
            "height": height,
            "padding": 8,
            "autosize": {"type": "pad", "resize": True},
            "background": "white",
            "config": _CONFIG,
            "title": title | ({"subtitleColor": ALERT} if self._caveat else {}),
            "data": self._data,
            "scales": scales,
            "axes": axes,
            "marks": self._marks,
        }
        if self._legend:
            numbers, channels = [*range(len(self._legend))], [*self._legend[0]]
            scales += (_lookup(c, numbers, [each[c] for each in self._legend]) for c in channels)
            widest = max(len(each["label"]) for each in self._legend) + 7
            columns = max(1, int(LEGEND_CHARACTERS_PER_PIXEL * self._size[0] + 4) // widest)
            legend = {channel: channel for channel in channels if channel != "label"}
            spec["legends"] = [legend | {"columns": columns, "encode": _labels_from("label")}]
        return Chart(name, ": ".join(filter(None, (self._title, self._subject))), spec)


def _rows(**columns: Iterable[float | None]) -> list[Json]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _values(**properties: object) -> Json:
    return {name: {"value": value} for name, value in properties.items()}


def _lookup(name: str, keys: Sequence[object], values: Sequence[object]) -> Json:
    """Users' text stays data this way, and is never part of an expression."""
    return {"name": name, "type": "ordinal", "domain": keys, "range": values}


def _labels_from(scale: str) -> Json:
    return {"labels": {"update": {"text": {"scale": scale, "field": "value"}}}}
