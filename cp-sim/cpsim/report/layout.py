"""Arranges the points of a case along an axis, in one line for each mode."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from cpsim.results.figures import PROVENANCE
from cpsim.results.points import Point

SERVERS = "servers.count"


def moving_keys(points: list[Point]) -> list[str]:
    varied = [point.first.sweep.varied for point in points]
    return [key for key in varied[0] if len({each[key] for each in varied}) > 1]


@dataclass(frozen=True)
class Layout:
    points: list[Point]
    # The key along the horizontal axis. There is none if only the mode varies.
    axis: str | None
    lines: dict[str, list[Point]]

    @classmethod
    def of(cls, points: list[Point]) -> Self:
        moving = moving_keys(points)
        axis = SERVERS if SERVERS in moving else next(iter(moving), None)
        lines = defaultdict(list)
        for point in points:
            run = point.first
            others = (f"{key}={run.sweep.varied[key]}" for key in moving if key != axis)
            lines[", ".join([run.mode, *others])].append(point)
        layout = cls(points, axis, lines)
        if layout.numeric:
            for line in lines.values():
                line.sort(key=layout.position)
        return layout

    @property
    def provenance(self) -> str:
        return PROVENANCE[self.points[0].first.engine]

    @property
    def axis_title(self) -> str:
        return "Servers" if self.axis == SERVERS else self.axis or "Mode"

    @property
    def numeric(self) -> bool:
        value = self.points[0].first.settings[self.axis] if self.axis else None
        return type(value) in (int, float)

    def position(self, point: Point) -> float:
        assert self.axis
        return float(point.first.settings[self.axis])

    def tick(self, point: Point) -> str:
        """The point's value on the axis, as the user wrote it."""
        return point.first.sweep.varied[self.axis] if self.axis else ""

    def at(self, first: Point, last: Point) -> str:
        """Words such as ` at 8 to 32 servers`."""
        if not self.axis:
            return ""
        values = self.tick(first) if first is last else f"{self.tick(first)} to {self.tick(last)}"
        return f" at {values} servers" if self.axis == SERVERS else f" at {self.axis} = {values}"

    def close_ups(self) -> dict[str, Point]:
        """The points that are drawn over time: a line's last, or all that are in no order."""
        return {
            name + self.at(point, point): point
            for name, line in self.lines.items()
            for point in (line[-1:] if self.numeric else line)
        }
