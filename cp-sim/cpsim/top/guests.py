"""The middle of the screen: each guest's figures and page map, in the room that there is."""

from dataclasses import dataclass
from itertools import zip_longest
from math import ceil
from typing import Self

from cpbase.sample import UserSample
from cpbase.units import brief_size
from cpsim.results.page_states import STATES, bar_shares
from cpsim.top.snapshot import Snapshot, target_pages
from cpsim.top.text import ALERT, BOLD, Line, fit, glyphs, spread

HEADING = " Guest    Real Xstor  DASD Balloon/target "
LEAST_LIST_WIDTH = 80
LEAST_CELLS = 8
MOST_ROWS = 8
# With fewer cells than this, single pages in the order of their addresses say little.
CELLS_FOR_ADDRESSES = 64


@dataclass(frozen=True)
class Arrangement:
    """Guests fill one column after another, and then another page."""

    columns: int
    per_column: int
    rows_each: int
    column_width: int
    # None if there is room for figures beside each map. Otherwise a short name for each guest.
    labels: list[str] | None

    @classmethod
    def of(cls, userids: list[str], width: int, height: int, as_list: bool) -> Self:
        labels = _short_names(userids)
        least_width = LEAST_LIST_WIDTH if as_list else len(labels[0]) + 2 + LEAST_CELLS
        columns = max(1, min(ceil(len(userids) / height), width // least_width))
        per_column = min(height, ceil(len(userids) / columns))
        rows_each = min(MOST_ROWS, height // per_column)
        roomy = width // columns >= LEAST_LIST_WIDTH
        return cls(columns, per_column, rows_each, width // columns, None if roomy else labels)

    @property
    def margin(self) -> int:
        return len(self.labels[0]) + 2 if self.labels else len(HEADING)

    @property
    def map_width(self) -> int:
        return self.column_width - self.margin

    @property
    def map_rows(self) -> int:
        """With rows to spare, a blank one parts the guests."""
        return self.rows_each - 1 if self.rows_each > 2 else self.rows_each

    @property
    def cells(self) -> int:
        return self.map_width * self.map_rows

    @property
    def per_page(self) -> int:
        return self.columns * self.per_column


def _short_names(userids: list[str]) -> list[str]:
    """What follows the letters that all share, such as 01 for LINUX01."""
    shared = userids[0][:-1].rstrip("0123456789")
    while not all(userid[:-1].startswith(shared) for userid in userids):
        shared = shared[:-1]
    names = [userid.removeprefix(shared) for userid in userids]
    return [name.rjust(max(map(len, names))) for name in names]


@dataclass(frozen=True)
class GuestPanel:
    seen: Snapshot
    shape: Arrangement
    selected: int
    by_address: bool

    def lines(self) -> list[Line]:
        shape = self.shape
        first = self.selected - self.selected % shape.per_page
        shown = range(first, min(len(self.seen.guests), first + shape.per_page))
        columns = [
            [line for number in shown[top : top + shape.per_column] for line in self._guest(number)]
            for top in range(0, len(shown), shape.per_column)
        ]
        rows = zip_longest(*columns, fillvalue=Line())
        return [self._heading(), *([piece for part in row for piece in part] for row in rows)]

    def _heading(self) -> Line:
        shape, order = self.shape, "by address" if self.by_address else "by state"
        pages = ceil(len(self.seen.guests) / shape.per_page)
        place = f" {self.selected // shape.per_page + 1}/{pages}" if pages > 1 else ""
        if shape.labels is None:
            title = fit(f"{HEADING}Pages {order}{place and f', screen{place}'}", shape.column_width)
            return [(BOLD, title * shape.columns)]
        user = self.seen.guests[self.selected]
        real, xstor, dasd, balloon = self._figures(user)
        figures = f" real {real} xstor {xstor} DASD {dasd} balloon {balloon}"
        left = [(ALERT, f">{user['userid']}"), ("", figures if user["logged_on"] else " is off")]
        return spread(left, [(BOLD, order + place)], shape.column_width * shape.columns)

    def _guest(self, number: int) -> list[Line]:
        shape, user = self.shape, self.seen.guests[number]
        name = shape.labels[number] if shape.labels else fit(user["userid"], 8)
        label = [(ALERT, f">{name}") if number == self.selected else ("", f" {name}")]
        if shape.labels is None:
            real, xstor, dasd, balloon = self._figures(user)
            label.append(("", f"{real:>5}{xstor:>6}{dasd:>6}{balloon:>15}"))
        margins = [[*label, ("", " ")], *[[("", " " * shape.margin)]] * (shape.rows_each - 1)]
        blank = [("", " " * shape.map_width)]
        rows = zip_longest(margins, self._map(user), fillvalue=blank)
        return [margin + cells for margin, cells in rows]

    def _figures(self, user: UserSample) -> tuple[str, str, str, str]:
        actual = self.seen.balloon_pages(user)
        about = "~" if actual and not self.seen.exact else ""
        balloon = f"{about}{brief_size(actual)}/{brief_size(target_pages(user))}"
        held = user["resident_pages"], user["xstor_pages"], user["dasd_pages"]
        return brief_size(held[0]), brief_size(held[1]), brief_size(held[2]), balloon

    def _map(self, user: UserSample) -> list[Line]:
        shape, page_map = self.shape, self.seen.maps.get(user["userid"])
        width, cells = shape.map_width, shape.cells
        if page_map is None:
            why = f": {user['ended']['reason']}" if user["ended"] and not shape.labels else ""
            return [[("", fit(f"off{why}", width))]]
        if self.by_address:
            # After a resize, the map has another length until the next one comes.
            codes = "".join(page_map.cells[n * len(page_map.cells) // cells] for n in range(cells))
            rows = [codes[start : start + width] for start in range(0, cells, width)]
        else:
            shares = zip(STATES, bar_shares(page_map.pages, cells), strict=True)
            codes = "".join(state.code * share for state, share in shares)
            # Filled from the top down and then to the right, the rows read as one bar.
            rows = [codes[row :: shape.map_rows] for row in range(shape.map_rows)]
        edge = "underline" if shape.map_rows == shape.rows_each else ""
        return [*map(glyphs, rows[:-1]), glyphs(rows[-1], edge)]
