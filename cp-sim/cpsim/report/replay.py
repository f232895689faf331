"""What the page's script needs to play the page maps of several runs side by side."""

import base64
import hashlib
from bisect import bisect_left
from collections.abc import Mapping
from importlib.resources import files
from statistics import fmean

from cpsim.results.page_maps import LOGGED_OFF, ROW_CELLS
from cpsim.results.page_states import STATES
from cpsim.results.schema import Run
from cpsim.types import Json

PHASES = {"prime": "filling caches", "settle": "settling", "measure": "measuring"}
RATE_TICKS = 5


def player_script() -> Json:
    """With its digest, since the page's security policy lets no other script run."""
    text = files(__package__).joinpath("replay.js").read_text(encoding="utf-8")
    return {
        "text": text,
        "sha256": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
    }


def replay_of(runs: Mapping[str, Run]) -> Json | None:
    """None if no run has page maps."""
    panels = [_panel(subject, run) for subject, run in runs.items() if run.page_maps]
    if not panels:
        return None
    return {
        "states": [{"code": state.code, "glyph": state.glyph} for state in STATES],
        "logged_off": LOGGED_OFF,
        "row_cells": ROW_CELLS,
        "panels": panels,
    }


def _panel(subject: str, run: Run) -> Json:
    maps = run.page_maps
    assert maps
    return {
        "subject": subject,
        "servers": run.servers,
        "captions": [["booted", ""], *(_caption(run, time_s) for time_s in maps.times_s[1:])],
        **maps.model_dump(),
    }


def _caption(run: Run, time_s: float) -> list[str]:
    """The phase at this time, and its rates in the last few seconds."""
    ticks = [tick for tick in run.series if tick.phase in PHASES]
    reached = ticks[: bisect_left(ticks, time_s, key=lambda tick: tick.time_s) + 1]
    if not reached:
        return ["", ""]
    recent = [tick for tick in reached[-RATE_TICKS:] if tick.phase == reached[-1].phase]
    if reached[-1].phase == "prime":
        recent = recent[-1:]  # These ticks are long.
    served = fmean(tick.tx_per_s for tick in recent)
    paged = fmean(tick.dasd_in_per_s + tick.dasd_out_per_s for tick in recent)
    return [PHASES[reached[-1].phase], f"{served:,.1f} tx/s, DASD {paged:,.0f} pages/s"]
