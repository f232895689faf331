"""The method of a run, the same for every mode and engine: prime, settle, measure, confirm."""

import time
from dataclasses import dataclass

from cpbase.sample import Sample, UserSample, users_by_id
from cpsim.config.demand import priming_requests
from cpsim.config.experiment import Experiment
from cpsim.config.guests.cooperation import has_vmrm
from cpsim.experiment.leftovers import leftovers, writeback_delay_s
from cpsim.experiment.monitor import TICK_S, Monitor
from cpsim.experiment.span import Span
from cpsim.experiment.steady import Steadiness
from cpsim.experiment.testbed import Clients, Tally, Testbed
from cpsim.results.schema import FailedGuest, Host
from cpsim.spec import VMRM_USERID
from cpsim.types import Progress

# CP's clock counts in microseconds.
CLOCK_STEP_S = 1e-6
PROGRESS_EVERY_S = 10.0
WARM_UP_STEP_S = 2.0
# Linux looks for expired pages this often. A program of the user's may never stop writing.
FLUSHER_PERIOD_S = 5.0
LONGEST_WRITEBACK_S = 600.0
# Priming that fills this much of paging space needs VMRM's help to finish.
CROWDED_SHARE = 0.6
MOST_MEASUREMENTS = 8
# A long wait gets longer ticks, so that its series stays small.
TICKS_IN_A_WAIT = 300
LONGEST_TICK_S = 20.0


@dataclass(frozen=True)
class Measurement:
    monitor: Monitor
    priming: Span
    # What was still changing when the wait for a steady state ran out.
    unsettled: str | None
    settle_s: float
    measured: Span
    host: Host | None
    # Taken after the measured interval, with the guests' pages counted by state.
    census: Sample
    failed_guests: list[FailedGuest]


class Partner:
    """Another run, which is to measure the same seconds. This one stands for none."""

    def begin(self) -> None:
        """The guests have booted."""

    def is_impatient(self) -> bool:
        return False

    def meet(self, has_doubt: bool = False, is_last: bool = False) -> tuple[bool, bool]:
        """Waits for the other. Returns whether each holds for either of the two."""
        return has_doubt, is_last


ALONE = Partner()


def measure(
    experiment: Experiment, testbed: Testbed, progress: Progress, partner: Partner = ALONE
) -> Measurement:
    partner.begin()
    return _Procedure(experiment, testbed, progress, partner).run()


class _Procedure:
    def __init__(
        self, experiment: Experiment, testbed: Testbed, progress: Progress, partner: Partner
    ) -> None:
        self._partner = partner
        self._experiment = experiment
        self._testbed = testbed
        self._progress = progress
        self._monitor = Monitor(testbed, experiment)
        self._reported_at = time.monotonic()
        self._vmrm_waits = has_vmrm(experiment)

    def run(self) -> Measurement:
        testbed, monitor = self._testbed, self._monitor
        testbed.control.set_disk_delay(False)
        priming = self._prime()
        primed_s = priming.end["time_s"]
        self._warm_up(primed_s)
        limit_s = self._experiment.run.settle - (monitor.time_s - primed_s)
        testbed.control.set_disk_delay(self._experiment.system.disk_delay)
        with testbed.clients("load") as clients:
            self._start_vmrm()
            unmerged = self._merge(clients)
            measured, host, unsettled = self._measure_when_steady(clients, primed_s, limit_s)
            census = testbed.control.sample(census=True)
            failed_guests = self._find_failed_guests(clients)
        monitor.read_balloons()
        settle_s = measured.start["time_s"] - primed_s
        return Measurement(
            monitor, priming, unsettled or unmerged, settle_s, measured, host, census, failed_guests
        )

    def _prime(self) -> Span:
        """Fills the caches with disks at full speed, which saves minutes where CP thrashes."""
        total = priming_requests(self._experiment)
        self._report(f"priming: {total} files or steps", now=True)
        with self._testbed.clients("prime") as clients:
            span = self._monitor.tick("prime", clients, self._testbed.priming_tick_s)
            while not all(tally.finished for tally in span.tallies.values()):
                if self._is_crowded():
                    self._start_vmrm()
                span.extend(self._monitor.tick("prime", clients, self._testbed.priming_tick_s))
                done = sum(each.transactions + each.files_read for each in span.tallies.values())
                self._report(f"priming: {done} of {total} done")
            self._await_writeback(clients, span)
        return span

    def _await_writeback(self, clients: Clients, priming: Span) -> None:
        """Otherwise all that was written would come back from paging space under the load."""
        delay_s, monitor = writeback_delay_s(self._experiment), self._monitor
        if not (delay_s and monitor.sample["counters"]["stolen_stable"]):
            return
        self._report("priming: waiting until the guests have written their files back", now=True)
        due_s, is_writing = monitor.time_s + delay_s + FLUSHER_PERIOD_S, False
        while is_writing or monitor.time_s < due_s:
            priming.extend(tick := monitor.tick("prime", clients, WARM_UP_STEP_S))
            is_writing = (
                tick.counts["disk_writes"] > 0 and monitor.time_s < due_s + LONGEST_WRITEBACK_S
            )

    def _warm_up(self, primed_s: float) -> None:
        """Lets a hurried load push out what priming left, before VMRM can take it for demand."""
        monitor, counters = self._monitor, self._monitor.sample["counters"]
        step_s = WARM_UP_STEP_S * self._experiment.run.dilation
        last_start_s = primed_s + self._experiment.run.settle / 2 - step_s
        if not counters["stolen_volatile"] + counters["stolen_stable"] or self._has_vmrm():
            return
        with self._testbed.clients("warm-up") as clients:
            self._report("warming up, with short pauses and fast disks", now=True)
            while monitor.time_s <= last_start_s and not (self._vmrm_waits and self._is_crowded()):
                tick = monitor.tick("settle", clients, max(step_s, self._tick_s(primed_s)))
                obstacle = leftovers(self._experiment, primed_s, tick)
                if not obstacle or self._partner.is_impatient():
                    break
                self._report(f"warming up: {obstacle}")

    def _is_crowded(self) -> bool:
        storage = self._monitor.sample["storage"]
        return storage["paging_used"] >= CROWDED_SHARE * storage["paging_pages"]

    def _start_vmrm(self) -> None:
        if self._vmrm_waits:
            self._vmrm_waits = False
            self._testbed.control.command(f"XAUTOLOG {VMRM_USERID}")

    def _tick_s(self, began_s: float) -> float:
        return min(max(TICK_S, (self._monitor.time_s - began_s) / TICKS_IN_A_WAIT), LONGEST_TICK_S)

    def _merge(self, clients: Clients) -> str | None:
        """Stops the scanner after the full scans that are asked for. Returns why they were not."""
        run, scans = self._experiment.run, self._experiment.ksm.stop_after_scans
        if not (run.mode.ksm and scans):
            return None
        self._report(f"merging for {scans} full scans", now=True)
        monitor = self._monitor
        first, deadline_s = monitor.sample["ksm"]["full_scans"], monitor.time_s + run.settle
        while (done := monitor.sample["ksm"]["full_scans"] - first) < scans:
            if not self._can_wait(deadline_s):
                break
            monitor.tick("settle", clients)
        self._testbed.control.command("SET KSM RUN 0")
        monitor.tick("settle", clients)
        return None if done >= scans else f"the scanner made only {done} of {scans} full scans"

    def _measure_when_steady(
        self, clients: Clients, primed_s: float, limit_s: float
    ) -> tuple[Span, Host | None, str | None]:
        """Returns the last interval measured, its host figures, and what was not steady."""
        monitor, is_virtual = self._monitor, self._testbed.is_virtual
        steadiness = Steadiness(self._experiment, monitor.sample, primed_s, limit_s, is_virtual)
        deadline_s, attempts = monitor.time_s + limit_s, 0
        # Where another interval is cheap, the first ones are not kept even if only unlucky.
        strict = MOST_MEASUREMENTS - 1 if is_virtual else 0
        self._report("waiting for a steady state", now=True)
        while True:
            while (obstacle := steadiness.obstacle()) and self._can_wait(deadline_s):
                self._report(f"not steady after {monitor.time_s - primed_s:.0f} s: {obstacle}")
                tick = monitor.tick("settle", clients, self._tick_s(primed_s))
                steadiness.add(tick, monitor.decisions())
            self._partner.meet()
            window_s, host_figures = steadiness.window_s(), self._testbed.watch_host()
            # Whatever the watch cost to set up is not part of the measured interval.
            steadiness.add(monitor.tick("settle", clients, TICK_S / 10), monitor.decisions())
            measured = self._measure(clients, steadiness)
            host, attempts = host_figures(), attempts + 1
            is_last = attempts == strict + MOST_MEASUREMENTS or not self._can_wait(deadline_s)
            allow_chance = is_last or attempts > strict
            doubt = obstacle or steadiness.afterthought(measured, window_s, allow_chance)
            has_doubt, is_last = self._partner.meet(bool(doubt), is_last)
            if is_last or not has_doubt:
                return measured, host, doubt
            self._report(f"not steady after all: {doubt or 'the other side'}", now=True)
            monitor.discard_measurement()

    def _can_wait(self, deadline_s: float) -> bool:
        """A run that has lost a user has failed anyway."""
        users = self._monitor.sample["users"]
        is_late = self._monitor.time_s >= deadline_s or self._partner.is_impatient()
        return not (is_late or any(user["ended"] for user in users))

    def _measure(self, clients: Clients, steadiness: Steadiness) -> Span:
        seconds, monitor = self._experiment.run.measure, self._monitor
        self._report(f"measuring for {seconds:g} s", now=True)
        span = Span(monitor.sample, monitor.sample)
        while (left_s := seconds - span.seconds) > CLOCK_STEP_S / 2:
            # The last tick takes up the remainder, so that none is too short to give rates.
            tick = monitor.tick("measure", clients, TICK_S if left_s > 2 * TICK_S else left_s)
            steadiness.add(tick, monitor.decisions())
            span.extend(tick)
            self._report(f"measuring: {span.transactions / span.seconds:.1f} tx/s so far")
        return span

    def _find_failed_guests(self, clients: Clients) -> list[FailedGuest]:
        """A slow server and a hung one look alike until its open request ends or times out."""
        tallies = self._monitor.whole.tallies
        suspects = {userid for userid, tally in tallies.items() if tally.open_s}
        while suspects := {userid for userid in suspects if not tallies[userid].failing}:
            tick = self._monitor.tick("confirm", clients, TICK_S / 4)
            suspects = {userid for userid in suspects if _silent(tick.tallies[userid])}
        users = users_by_id(self._monitor.sample)
        reasons = {userid: self._failure(users[userid], tally) for userid, tally in tallies.items()}
        reasons.update(self._monitor.watchdog.forced)
        reasons[VMRM_USERID] = _ending(users[VMRM_USERID]) if self._has_vmrm() else None
        return [FailedGuest(userid=userid, reason=why) for userid, why in reasons.items() if why]

    def _failure(self, user: UserSample, tally: Tally) -> str | None:
        """One that times out is only slow, or the watchdog would have logged it off."""
        if complaint := self._testbed.kernel_complaint(user["userid"]):
            return f"{_ending(user) or 'had a kernel warning'}: {complaint}"
        if tally.failing and tally.errors > tally.timeouts and user["logged_on"]:
            return f"not serving: {tally.failing}"
        return _ending(user)

    def _has_vmrm(self) -> bool:
        user = users_by_id(self._monitor.sample)[VMRM_USERID]
        return user["logged_on"] or user["ended"] is not None

    def _report(self, text: str, now: bool = False) -> None:
        if now or time.monotonic() - self._reported_at >= PROGRESS_EVERY_S:
            self._reported_at = time.monotonic()
            self._progress(text)


def _silent(tally: Tally) -> bool:
    return bool(tally.open_s) and not (tally.latencies_ms or tally.bad_bodies)


def _ending(user: UserSample) -> str | None:
    if user["logged_on"]:
        return None
    return f"logged off: {user['ended']['reason']}" if user["ended"] else "logged off"
