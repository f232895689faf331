"""Logs hung servers off during a run, so that their frames and paging slots go to the others."""

from cpbase.sample import UserSample, users_by_id
from cpsim.experiment.span import Span
from cpsim.experiment.testbed import Testbed

# A request begins a moment after the tick that saw the last one end.
QUIET_SHARE_OF_TIMEOUT = 0.5


def _has_worked(before: UserSample, after: UserSample) -> bool:
    return any(
        after["counters"][name] != before["counters"][name]
        for name in ("xstor_in", "dasd_in", "disk_reads", "disk_writes")
    )


class Watchdog:
    """A server that times out is only slow if it pages or reads, or if its Linux still answers."""

    def __init__(self, testbed: Testbed, timeout_s: float) -> None:
        self._testbed = testbed
        self._timeout_s = timeout_s
        self._quiet_s = QUIET_SHARE_OF_TIMEOUT * timeout_s
        self._last_active_s: dict[str, float] = {}
        self.forced: dict[str, str] = {}

    def watch(self, span: Span) -> None:
        before, after, now_s = users_by_id(span.start), users_by_id(span.end), span.end["time_s"]
        held_by_cp = span.end["storage"]["free_frames"] < 0
        for userid, tally in span.tallies.items():
            user = after[userid]
            answered = tally.latencies_ms or tally.files_read
            if answered or held_by_cp or user["page_wait"] or _has_worked(before[userid], user):
                self._last_active_s[userid] = now_s
            quiet_s = now_s - self._last_active_s.setdefault(userid, span.start["time_s"])
            overdue = tally.timeouts or max(tally.open_s, default=0) > self._timeout_s
            if not (overdue and user["logged_on"] and quiet_s >= self._quiet_s):
                continue
            if self._testbed.answers(userid):
                self._last_active_s[userid] = now_s
            else:
                self._testbed.control.command(f"FORCE {userid} IMMEDIATE")
                self.forced[userid] = (
                    f"hung: no response, paging or disk I/O for {quiet_s:.0f} s; it was logged off"
                )
