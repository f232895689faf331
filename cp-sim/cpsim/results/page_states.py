"""The states that a page map shows, and how the dashboard, the lab and reports draw each.

cp-sim/core/src/map.rs decides a page's state, and lists the states in this order.
"""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PageState:
    code: str  # its letter in the control protocol and in results
    name: str
    glyph: str
    colour: str
    ink: str  # of the glyph
    meaning: str


# The hues are Okabe and Ito's, which stay apart for the colour-blind. The glyphs need no colour.
STATES = (
    PageState("s", "stable", "#", "#0072b2", "#ffffff", "in a frame; to take that, CP must page"),
    PageState("v", "volatile", "v", "#009e73", "#000000", "clean cache, which CP may discard"),
    PageState("m", "shared", "=", "#cc79a7", "#000000", "one frame holds it and its duplicates"),
    PageState("u", "unused", ":", "#56b4e9", "#000000", "free, and the guest has told CP so"),
    PageState("b", "ballooned", "O", "#f0e442", "#000000", "given to CP, and not used since"),
    PageState("d", "discarded", "/", "#444444", "#ffffff", "was volatile; CP took it with no I/O"),
    PageState("p", "paged out", "P", "#d55e00", "#000000", "in xstor or on DASD"),
    PageState("n", "untouched", ".", "#dddddd", "#000000", "not used yet, so it needs no frame"),
)
BY_CODE = {state.code: state for state in STATES}
BALLOONED = STATES.index(BY_CODE["b"])
# The first states are those of pages that are in use and have a frame.
HELD_STATES = 3


def apportion(amounts: Sequence[int], cells: int) -> list[int]:
    """Divides the cells among the amounts by largest remainders."""
    whole = sum(amounts) or 1
    shares = [cells * amount // whole for amount in amounts]
    by_remainder = sorted(range(len(amounts)), key=lambda n: -(cells * amounts[n] % whole))
    for number in by_remainder[: cells - sum(shares)]:
        shares[number] += 1
    return shares


def bar_shares(pages: Sequence[int], cells: int) -> list[int]:
    """The cells of each state. What a guest holds is never rounded away, however short the bar."""
    held, rest = pages[:HELD_STATES], pages[HELD_STATES:]
    held_cells = max(any(held), apportion([sum(held), sum(rest)], cells)[0])
    return apportion(held, held_cells) + apportion(rest, cells - held_cells)
