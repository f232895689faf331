"""Follows VMRM's log, and puts its decisions into words."""

import json
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from cpbase.units import brief_size
from cpbase.words import some_of
from cpsim.types import Json

KEPT = 20
# Of a log that has grown by more, only the end is read.
MOST_BYTES = 512 * 1024


class DecisionTail:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._offset = 0
        self._lines: deque[str] = deque(maxlen=KEPT)
        self._last_was_idle = False
        # Those of the latest decision that has been read.
        self.warnings: list[str] = []

    def read(self) -> tuple[str, ...]:
        """The latest decision, after the earlier ones that changed something."""
        for line in self._new_lines()[-KEPT:]:
            # A line is cut short where reading began, or where VMRM was killed.
            with suppress(ValueError):
                self._add(json.loads(line))
        return tuple(self._lines)

    def _new_lines(self) -> list[bytes]:
        try:
            with self._log.open("rb") as log:
                start = max(self._offset, os.fstat(log.fileno()).st_size - MOST_BYTES)
                log.seek(start)
                whole, newline, _ = log.read().rpartition(b"\n")
        except FileNotFoundError:
            return []
        self._offset = start + len(whole + newline)
        return whole.splitlines()

    def _add(self, decision: Json) -> None:
        if self._last_was_idle:
            self._lines.pop()
        self.warnings = [*decision.get("warnings", {}).values()]
        changes = _changes(decision)
        self._last_was_idle = not changes
        words = "; ".join(filter(None, [decision.get("error"), *changes, decision["reason"]]))
        self._lines.append(f"{decision['time_s']:.0f} s: {words}")


def _changes(decision: Json) -> list[str]:
    by_action: dict[str, list[Json]] = {}
    for guest in decision["guests"]:
        if guest["action"] != "hold":
            action = f"failed to {guest['action']}" if guest["refused"] else guest["action"]
            by_action.setdefault(action, []).append(guest)
    changes = [_describe(action, guests) for action, guests in by_action.items()]
    if capped := [guest["userid"] for guest in decision["guests"] if guest.get("cap_changed")]:
        changes.append(f"change the cap of {some_of(capped, most=1)}")
    if (ksm := decision.get("ksm")) and ksm["changed"]:
        changes.append(f"KSM scans {ksm['pages_to_scan']} pages" if ksm["run"] else "KSM stops")
    return changes


def _describe(action: str, guests: list[Json]) -> str:
    who = guests[0]["userid"] if len(guests) == 1 else f"{len(guests)} guests"
    sizes = [guest["size_pages"] for guest in guests]
    return f"{action} {who} to {'-'.join(dict.fromkeys(map(brief_size, (min(sizes), max(sizes)))))}"
