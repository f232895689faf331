"""Judges whether paging and balloons are steady enough to start measuring."""

from collections import deque

from cpsim.experiment.span import Span
from cpsim.types import Json
from vmrm.sample import Sample

# Two windows in a row are compared. Each is this share of the measured time, within limits.
WINDOW_SHARE = 1 / 6
WINDOW_LIMITS_S = (2.0, 30.0)
# Rates are steady if they differ by at most this share, or this share of all frames a second.
TOLERANCE = 0.25
NEGLIGIBLE_SHARE_PER_S = 0.001
# A page is merged only once two scans have found it unchanged.
SCANS_TO_MERGE = 2
MERGE_TOLERANCE = 0.05
RATES = {
    "DASD paging": ("dasd_in", "dasd_out"),
    "xstor paging": ("xstor_in", "xstor_out"),
    "the minidisk cache's miss rate": ("mdc_misses",),
    "the guests' swapping": ("guest_swap_in", "guest_swap_out"),
}


class Steadiness:
    def __init__(
        self, first: Sample, measure_s: float, vmrm_interval_s: float | None, dilation: float = 1.0
    ) -> None:
        shortest, longest = (dilation * limit_s for limit_s in WINDOW_LIMITS_S)
        self._negligible = NEGLIGIBLE_SHARE_PER_S * first["storage"]["frames"] / dilation
        self._window_s = min(max(WINDOW_SHARE * measure_s, shortest), longest)
        self._first_scans = first["ksm"]["full_scans"]
        self._began_s = first["time_s"]
        self._vmrm_interval_s = vmrm_interval_s
        self._samples = deque([first])

    def add(self, sample: Sample) -> None:
        self._samples.append(sample)
        while self._samples[1]["time_s"] <= sample["time_s"] - 2 * self._window_s:
            self._samples.popleft()

    def obstacle(self, last_decision: Json | None) -> str | None:
        """What is not steady yet, or None."""
        whole = Span(self._samples[0], self._samples[-1])
        if whole.seconds < 2 * self._window_s or len(self._samples) < 3:
            return f"judging the rates takes {2 * self._window_s:g} s"
        middle = self._samples[len(self._samples) // 2]
        earlier, later = Span(whole.start, middle), Span(middle, whole.end)
        if later.rate("diag10_pages", "ballooned_pages", "smsgs_received"):
            return "balloons are moving"
        vmrm_obstacle = self._vmrm_obstacle(last_decision) or self._merging(later)
        return vmrm_obstacle or _changing_rate(earlier, later, self._negligible)

    def _vmrm_obstacle(self, decision: Json | None) -> str | None:
        if self._vmrm_interval_s is None:
            return None
        if decision is None or decision["time_s"] < self._began_s + self._vmrm_interval_s:
            return "VMRM has not seen a whole interval of the load"
        acts = (g["action"] != "hold" or g.get("cap_changed") for g in decision["guests"])
        if decision["growth_pending"] or any(acts):
            return "VMRM is still changing targets"
        return None

    def _merging(self, span: Span) -> str | None:
        before, now = span.start["ksm"], span.end["ksm"]
        if now["run"] != 1:
            return None
        if now["full_scans"] < self._first_scans + SCANS_TO_MERGE:
            return "the page scanner has not been round twice; ksm.scale speeds it up"
        if (
            now["pages_sharing"]
            > (1 + MERGE_TOLERANCE) * before["pages_sharing"] + self._negligible
        ):
            return "pages are still being merged"
        return None


def _changing_rate(earlier: Span, later: Span, negligible: float) -> str | None:
    for name, counters in RATES.items():
        before, after = earlier.rate(*counters), later.rate(*counters)
        if abs(after - before) > max(TOLERANCE * max(before, after), negligible):
            return f"{name} went from {before:.0f} to {after:.0f} pages/s"
    return None
