"""The method of a run, the same for every mode and engine: prime, settle, measure."""

from dataclasses import dataclass

from cpsim.config.demand import longest_round_s, priming_requests
from cpsim.config.experiment import Experiment
from cpsim.experiment.engine import Bench, Clients, Tally
from cpsim.experiment.monitor import TICK_S, Monitor
from cpsim.experiment.span import Span
from cpsim.experiment.steady import Steadiness
from cpsim.system.spec import VMRM_USERID
from cpsim.types import Json, Progress
from vmrm.sample import UserSample, users_by_id

# CP's clock counts in microseconds.
CLOCK_STEP_S = 1e-6
PROGRESS_EVERY_S = 15.0


@dataclass(frozen=True)
class Measurement:
    monitor: Monitor
    priming: Span
    # What was still changing when the wait for a steady state ran out.
    unsettled: str | None
    settle_s: float
    measured: Span
    host: Json | None
    failed_guests: list[Json]


def measure(experiment: Experiment, bench: Bench, progress: Progress) -> Measurement:
    return _Procedure(experiment, bench, progress).run()


class _Procedure:
    def __init__(self, experiment: Experiment, bench: Bench, progress: Progress) -> None:
        self._experiment = experiment
        self._bench = bench
        self._progress = progress
        self._monitor = Monitor(bench, experiment)
        self._reported_s = self._monitor.time_s

    def run(self) -> Measurement:
        priming = self._prime()
        with self._bench.clients(prime=False) as clients:
            unmerged = self._merge(clients)
            unsettled = self._settle(clients) or unmerged
            host_figures = self._bench.watch_host()
            # Whatever the watch cost to set up is not part of the measured interval.
            self._monitor.tick("settle", clients, TICK_S / 10)
            measured = self._measure(clients)
            host = host_figures()
            failed_guests = self._find_failed_guests(clients)
        self._monitor.read_balloons()
        settle_s = measured.start["time_s"] - priming.end["time_s"]
        return Measurement(
            self._monitor, priming, unsettled, settle_s, measured, host, failed_guests
        )

    def _prime(self) -> Span:
        """Fills the caches with disks at full speed, which saves minutes where CP thrashes."""
        total = priming_requests(self._experiment)
        self._report(f"priming: {total} files or steps", now=True)
        self._bench.control.set_disk_delay(False)
        with self._bench.clients(prime=True) as clients:
            span = self._monitor.tick("prime", clients, self._bench.priming_tick_s)
            while not all(tally.finished for tally in span.tallies.values()):
                span.extend(self._monitor.tick("prime", clients, self._bench.priming_tick_s))
                self._report(f"priming: {span.transactions + span.files_read} of {total} done")
        self._bench.control.set_disk_delay(self._experiment.system.disk_delay)
        return span

    def _merge(self, clients: Clients) -> str | None:
        """Stops the scanner after the full scans that are asked for. Returns why they were not."""
        run, scans = self._experiment.run, self._experiment.ksm.stop_after_scans
        if not (run.mode.ksm and scans):
            return None
        self._report(f"merging for {scans} full scans", now=True)
        monitor = self._monitor
        first, deadline_s = monitor.sample["ksm"]["full_scans"], monitor.time_s + run.settle
        while (done := monitor.sample["ksm"]["full_scans"] - first) < scans:
            if monitor.time_s >= deadline_s:
                break
            monitor.tick("settle", clients)
        self._bench.control.command("SET KSM RUN 0")
        monitor.tick("settle", clients)
        return None if done >= scans else f"the scanner made only {done} of {scans} full scans"

    def _settle(self, clients: Clients) -> str | None:
        run, monitor = self._experiment.run, self._monitor
        if round_s := longest_round_s(self._experiment):
            return self._warm_up(clients, round_s)
        self._report("waiting for steady paging and balloons", now=True)
        vmrm_interval_s = self._experiment.vmrm.interval if self._has_vmrm() else None
        steadiness = Steadiness(monitor.sample, run.measure, vmrm_interval_s, run.dilation)
        deadline_s = monitor.time_s + run.settle
        while obstacle := steadiness.obstacle(monitor.last_decision()):
            if monitor.time_s >= deadline_s or self._vmrm_ending():
                return obstacle
            self._report(f"not steady yet: {obstacle}")
            steadiness.add(monitor.tick("settle", clients).end)
        return None

    def _warm_up(self, clients: Clients, round_s: float) -> str | None:
        """Rates never settle under a demand that swings, but one round resembles the next."""
        seconds = min(round_s, self._experiment.run.settle)
        self._report(f"warming up for {seconds:g} s", now=True)
        end_s = self._monitor.time_s + seconds
        while (left_s := end_s - self._monitor.time_s) > TICK_S / 10:
            self._monitor.tick("settle", clients, min(TICK_S, left_s))
        return None if seconds == round_s else f"one round of the load takes {round_s:g} s"

    def _measure(self, clients: Clients) -> Span:
        seconds = self._experiment.run.measure
        self._report(f"measuring for {seconds:g} s", now=True)
        span = Span(self._monitor.sample, self._monitor.sample)
        while (left_s := seconds - span.seconds) > CLOCK_STEP_S / 2:
            # The last tick takes up the remainder, so that none is too short to give rates.
            span.extend(
                self._monitor.tick("measure", clients, TICK_S if left_s > 2 * TICK_S else left_s)
            )
            self._report(f"measuring: {span.transactions / span.seconds:.1f} tx/s so far")
        return span

    def _find_failed_guests(self, clients: Clients) -> list[Json]:
        """A slow server and a hung one look alike until its open request ends or times out."""
        tallies = self._monitor.whole.tallies
        suspects = {userid for userid, tally in tallies.items() if tally.waiting_s > 0}
        while suspects := {userid for userid in suspects if not tallies[userid].failing}:
            tick = self._monitor.tick("confirm", clients, TICK_S / 4)
            suspects = {userid for userid in suspects if _silent(tick.tallies[userid])}
        users = users_by_id(self._monitor.sample)
        reasons = {userid: _failure(users[userid], tally) for userid, tally in tallies.items()}
        reasons.update(self._monitor.watchdog.forced)
        reasons[VMRM_USERID] = self._vmrm_ending()
        return [{"userid": userid, "reason": why} for userid, why in reasons.items() if why]

    def _has_vmrm(self) -> bool:
        user = users_by_id(self._monitor.sample)[VMRM_USERID]
        return user["logged_on"] or user["ended"] is not None

    def _vmrm_ending(self) -> str | None:
        if not self._has_vmrm():
            return None
        return _ending(users_by_id(self._monitor.sample)[VMRM_USERID])

    def _report(self, text: str, now: bool = False) -> None:
        if now or self._monitor.time_s - self._reported_s >= PROGRESS_EVERY_S:
            self._reported_s = self._monitor.time_s
            self._progress(text)


def _silent(tally: Tally) -> bool:
    return tally.waiting_s > 0 and not (tally.latencies_ms or tally.bad_bodies)


def _ending(user: UserSample) -> str | None:
    if user["logged_on"]:
        return None
    return f"logged off: {user['ended']['reason']}" if user["ended"] else "logged off"


def _failure(user: UserSample, tally: Tally) -> str | None:
    if tally.failing and user["logged_on"]:
        return f"{'hung' if tally.timeouts else 'not serving'}: {tally.failing}"
    return _ending(user)
