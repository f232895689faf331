"""What the page's script needs to play the page maps of several runs side by side."""

import base64
import hashlib
import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean

from cpsim.project import PROJECT
from cpsim.results.page_maps import LOGGED_OFF, ROW_CELLS
from cpsim.results.page_states import STATES
from cpsim.results.schema import Run
from cpsim.types import Json

# The lab draws its page maps with the same files.
SCRIPTS = PROJECT / "cp-sim/web/report"
PHASES = {"prime": "filling caches", "settle": "settling", "measure": "measuring"}
RATE_TICKS = 5


def player() -> Json:
    """The script has its digest, since the page's security policy lets no other script run."""
    maps, replay = ((SCRIPTS / name).read_text("utf-8") for name in ("pagemap.js", "replay.js"))
    text = maps + re.sub(r"(?m)^import .*", "", replay)
    return {
        "text": text,
        "style": (SCRIPTS / "pagemap.css").read_text("utf-8"),
        "sha256": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
    }


def replay_of(runs: Mapping[str, Run]) -> Json | None:
    """None if no run has page maps."""
    panels = [_panel(subject, run) for subject, run in runs.items() if run.page_maps]
    if not panels:
        return None
    return {
        "states": [*map(asdict, STATES)],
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
    return [PHASES[reached[-1].phase], f"{served:,.1f} requests/s, paging {paged:,.0f} pages/s"]
