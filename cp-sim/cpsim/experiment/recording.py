"""Page maps over a run, for the report's replay. Their size is bounded, however long it lasts."""

import base64
import zlib

from cpbase.sample import Sample
from cpsim.results.page_maps import (
    LOGGED_OFF,
    MOST_FRAMES,
    MOST_GUESTS,
    MOST_ROWS_EACH,
    ROW_CELLS,
    PageMaps,
)
from vmrm.control import Control

# Few guests share this many rows. Many get one each.
ROWS = 36
# Ticks come a little early or late, so the least gap is a little under a whole number of seconds.
SLACK = 0.9


class MapRecorder:
    def __init__(self, control: Control, first: Sample) -> None:
        self._control = control
        self._userids = [user["userid"] for user in first["users"] if user["guest"]][:MOST_GUESTS]
        self._cells = ROW_CELLS * max(1, min(MOST_ROWS_EACH, ROWS // len(self._userids)))
        self._gap_s = SLACK
        self._frames = [(first["time_s"], self._take())]

    def follow_until(self, end_s: float) -> None:
        """Takes the maps that fall due well before the end of a long tick."""
        while (due_s := self._frames[-1][0] + self._gap_s / SLACK) <= end_s - self._gap_s:
            self.follow(self._control.sample(at_s=due_s)["time_s"])

    def follow(self, time_s: float) -> None:
        if time_s - self._frames[-1][0] < self._gap_s:
            return
        self._frames.append((time_s, self._take()))
        while len(self._frames) > MOST_FRAMES:
            self._gap_s *= 2
            self._thin_out()

    def _thin_out(self) -> None:
        frames, self._frames = self._frames[1:], self._frames[:1]
        for frame in frames:
            if frame[0] - self._frames[-1][0] >= self._gap_s:
                self._frames.append(frame)

    def _take(self) -> str:
        maps, absent = self._control.maps(self._cells), LOGGED_OFF * self._cells
        return "".join(maps[each].cells if each in maps else absent for each in self._userids)

    def describe(self) -> PageMaps:
        letters = "".join(frame for _, frame in self._frames).encode()
        return PageMaps(
            userids=self._userids,
            cells=self._cells,
            times_s=[round(time_s, 2) for time_s, _ in self._frames],
            letters=base64.b64encode(zlib.compress(letters, 9)).decode(),
        )
