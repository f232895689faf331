"""Puts the dashboard's screen together."""

import textwrap
from dataclasses import dataclass

from cpbase.sample import users_by_id
from cpsim.results.page_states import STATES
from cpsim.spec import VMRM_USERID
from cpsim.top.guests import CELLS_FOR_ADDRESSES, Arrangement, GuestPanel
from cpsim.top.snapshot import Snapshot
from cpsim.top.summary import summary
from cpsim.top.text import ALERT, BOLD, Line, fit, glyphs
from cpsim.top.watcher import Watcher

LEAST_WIDTH, LEAST_HEIGHT = 80, 16
LEGEND_ENTRY = 20
VMRM_TITLE = "VMRM "

HINTS = {"l": "load", "+-": "storage", "o": "on/off", "s": "shrink"}
MODEL_HINTS = {"p": "pause", "n": "step", "<>": "speed"}
KEYS = {
    "arrows": "select a guest",
    "l": "start or stop the load; it ends with the dashboard",
    "+ -": "change real storage by an eighth",
    "r": "set real storage to a size",
    "o": "log the guest on, or shut it down",
    "s S": "send CMM SHRINK to the guest, or to all guests",
    "m": "order the maps by address or by state",
    "v": "fit all guests in, or list them with their figures",
    "p, space": "pause or resume the model",
    "n": "run the model for one second",
    "< >": "halve or double the model's speed",
    "? q": "close this page; quit",
}


@dataclass
class View:
    """The operator's choices, and what the last drawing made of them."""

    selected: int = 0
    as_list: bool = False
    helping: bool = False
    # None leaves it to the size of the maps.
    by_address: bool | None = None
    panel: GuestPanel | None = None


def draw(watcher: Watcher, view: View, width: int, height: int) -> list[Line]:
    """Everything above the bottom line."""
    seen = watcher.snapshot
    if width < LEAST_WIDTH or height + 1 < LEAST_HEIGHT:
        text = f"cpsim top needs {LEAST_WIDTH}x{LEAST_HEIGHT}, and has {width}x{height + 1}."
        return [[("", line)] for line in textwrap.wrap(text, max(1, width))]
    if view.helping:
        return _help()
    if seen is None:
        return []
    top, legend = summary(watcher.name, seen, width), _legend(seen, width)
    room = height - len(top) - len(legend)
    middle = _guests(watcher, seen, view, width, room - max(2, height // 8))
    lines = [*top, *middle, *legend]
    lines += _decisions(seen, width, height - len(lines))
    # A long message takes the place of the last lines.
    overflow = _message(watcher, width)[:-1]
    return (lines + [Line()] * height)[: height - len(overflow)] + overflow


def bottom_line(watcher: Watcher, width: int) -> Line:
    if message := _message(watcher, width):
        return message[-1]
    steerable = watcher.snapshot and watcher.snapshot.clock
    hints = HINTS | (MODEL_HINTS if steerable else {}) | {"?": "help", "q": "quit"}
    gap = " " if steerable and width < 100 else "  "
    return [part for key, hint in hints.items() for part in ((ALERT, key), ("", f" {hint}{gap}"))]


def _message(watcher: Watcher, width: int) -> list[Line]:
    text = watcher.message
    if watcher.down:
        text = f"System {watcher.name} is down. Waiting for it; q quits."
    elif watcher.silent:
        text = "Waiting for an answer from the system; q quits."
    return [[(ALERT, fit(line, width))] for line in textwrap.wrap(text, max(9, width), max_lines=3)]


def _guests(watcher: Watcher, seen: Snapshot, view: View, width: int, height: int) -> list[Line]:
    userids = [user["userid"] for user in seen.guests]
    if not userids:
        return [[("", "The system has no guests.")]]
    shape = Arrangement.of(userids, width, height - 1, view.as_list)
    by_address = shape.cells >= CELLS_FOR_ADDRESSES if view.by_address is None else view.by_address
    watcher.want_cells(shape.cells if by_address else 1)
    view.selected = max(0, min(view.selected, len(userids) - 1))
    view.panel = GuestPanel(seen, shape, view.selected, by_address)
    return view.panel.lines()


def _legend(seen: Snapshot, width: int) -> list[Line]:
    """With each state's share of all the guests' pages."""
    totals = [sum(each.pages[n] for each in seen.maps.values()) for n in range(len(STATES))]
    entries = [
        [*glyphs(state.code * 2), ("", f" {state.name:<9}{pages / (sum(totals) or 1):>5.0%}   ")]
        for state, pages in zip(STATES, totals, strict=True)
    ]
    across = len(entries) if width >= LEGEND_ENTRY * len(entries) else len(entries) // 2
    rows = (entries[first : first + across] for first in range(0, len(entries), across))
    return [[piece for entry in row for piece in entry] for row in rows]


def _decisions(seen: Snapshot, width: int, height: int) -> list[Line]:
    """The latest whole, if there is room, and the start of each earlier one."""
    room, texts = width - len(VMRM_TITLE), list(seen.decisions)
    vmrm = users_by_id(seen.sample).get(VMRM_USERID)
    if not (vmrm and vmrm["logged_on"]):
        why = f": {vmrm['ended']['reason']}" if vmrm and vmrm["ended"] else ""
        texts.append(f"is not running{why}")
    *earlier, latest = texts or ["has not decided anything yet"]
    wrapped = textwrap.wrap(latest, room, max_lines=height, placeholder="...")
    titled = [(VMRM_TITLE, _whole_clauses(text, room)) for text in (*earlier, wrapped[0])]
    rows = titled + [(" " * len(VMRM_TITLE), text) for text in wrapped[1:]]
    return [[(BOLD, title), ("", fit(text, room))] for title, text in rows[-height:]]


def _whole_clauses(text: str, room: int) -> str:
    while len(text) > room and "; " in text:
        text = text.rpartition("; ")[0]
    return text


def _help() -> list[Line]:
    keys = [[(BOLD, f"{key:>9}  "), ("", text)] for key, text in KEYS.items()]
    states = [
        [*glyphs(state.code * 2), (BOLD, f" {state.name:<11}"), ("", state.meaning)]
        for state in STATES
    ]
    terms = "MDC: CP's minidisk cache. pg/s: 4K pages a second. Balloons: actual/target."
    return [*keys, [], *states, [], [("", terms)]]
