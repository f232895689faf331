"""Systems that run side by side on one load, for as long as a student watches."""

import math
import time
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict

from cpbase.errors import InputError, RunError
from cpbase.units import PAGE_BYTES
from cpsim.config.system import SystemPlan
from cpsim.lab import embedded
from cpsim.lab.picture import WatchedTestbed
from cpsim.lesson.tracing import POLL_S, STEAL_PATIENCE_S, Tracer, Transition
from cpsim.report.canvas import Canvas, Chart, Styles
from cpsim.spec import VMRM_USERID
from cpsim.types import Json

# The page gets a picture at least this often, however much virtual time it has asked for.
LONGEST_ADVANCE_S = 0.1
TRANSITIONS_SHOWN = 8
CHART_SIZE = 270, 120


class FollowedPage:
    def __init__(self, system: int, testbed: WatchedTestbed, userid: str, cell: int) -> None:
        if not (page_map := testbed.control.maps(testbed.cells, numbered=True).get(userid)):
            raise InputError(f"{userid} is logged off, so it has no page to follow.")
        assert page_map.numbers
        self._address = f"{page_map.numbers[cell] * PAGE_BYTES:08X}"
        self._where = {"system": system, "userid": userid, "cell": cell, "address": self._address}
        self._transitions = deque[Transition](maxlen=TRANSITIONS_SHOWN)
        self.tracer = Tracer(testbed, userid)
        self.tracer.trace(self._address)
        self.tracer.transitions()

    def describe(self) -> Json:
        self._transitions += self.tracer.transitions()
        place = self.tracer.page(self._address)["IN"]
        steps = [asdict(each) | {"meaning": each.meaning} for each in self._transitions]
        return self._where | {"place": place, "transitions": steps}


class Watch:
    def __init__(self, plans: Mapping[str, SystemPlan], new_model: embedded.NewModel) -> None:
        self._plans = plans
        self._testbeds: list[WatchedTestbed] = []
        self._followed: FollowedPage | None = None
        self._points: list[Json] = []
        with ExitStack() as held:
            for label, plan in plans.items():
                running = held.enter_context(embedded.started(plan.spec, new_model))
                self._testbeds.append(WatchedTestbed(label, plan, running, lambda: None))
            # All loads start at the same moment, when the slowest system has booted.
            self._time_s = float(
                max(math.ceil(each.running.sample()["time_s"]) for each in self._testbeds)
            )
            for testbed, plan in zip(self._testbeds, plans.values(), strict=True):
                testbed.control.sample(at_s=self._time_s)
                held.enter_context(testbed.clients("load"))
                if plan.spec.vmrm:
                    testbed.running.log_on(VMRM_USERID)
            self.close = held.pop_all().close

    def advance(self, seconds: float) -> Json:
        """Returns the pictures, and the rates at each whole second on the way."""
        self._run_for(seconds, time.monotonic() + LONGEST_ADVANCE_S)
        points, self._points = self._points, []
        return {
            "time_s": self._time_s,
            "pictures": [testbed.picture() for testbed in self._testbeds],
            "points": points,
            "followed": self._describe_followed(),
        }

    def command(self, text: str) -> list[Json]:
        """Each system's answer."""
        if text.upper().split()[:1] == ["SHUTDOWN"]:
            raise InputError("The lab's systems are not shut down. Press Restart instead.")
        return [asdict(testbed.control.command(text)) for testbed in self._testbeds]

    def follow(self, system: int, userid: str, cell: int) -> None:
        if self._describe_followed() and self._followed:
            self._followed.tracer.trace(None)
        self._followed = FollowedPage(system, self._testbeds[system], userid, cell)

    def steal_followed(self) -> None:
        """CP leaves a page that was used a moment ago, so this may let a little time pass."""
        if not (page := self._describe_followed()) or page["place"] != "STORAGE":
            raise InputError("This page has no frame of its own, so there is nothing to steal.")
        running, end_s = self._testbeds[page["system"]].running, self._time_s + STEAL_PATIENCE_S
        while self._time_s < end_s:
            running.issue(f"CPSIM STEAL {page['userid']} {page['address']}")
            if (self._describe_followed() or {}).get("place") != "STORAGE":
                return
            self._run_for(POLL_S)
        raise InputError("Its guest keeps using this page, so CP cannot steal the frame.")

    def charts(self) -> list[Chart]:
        """Without points. The page adds each system's to the layer of its number."""

        def chart(name: str, title: str, unit: str, least_range: tuple[float, float]) -> Chart:
            canvas, styles = Canvas(title, "modelled", size=CHART_SIZE), Styles()
            for label, plan in self._plans.items():
                canvas.line(label, [], [], styles.dashed(plan.experiment.run.mode.name))
            return canvas.finish(name, "Seconds", unit, least_range, least_range[0] > 0)

        return [
            chart("throughput", "Throughput", "Requests a second", (0, 1)),
            chart("response_ms", "Response time", "Median ms (log)", (10, 1000)),
        ]

    def _run_for(self, seconds: float, deadline: float = math.inf) -> None:
        end_s = self._time_s + seconds
        while self._time_s < end_s and time.monotonic() < deadline:
            self._time_s = min(end_s, math.floor(self._time_s) + 1.0)
            for testbed in self._testbeds:
                testbed.control.sample(at_s=self._time_s)
            if self._time_s.is_integer():
                for testbed in self._testbeds:
                    testbed.take()
                rates = [testbed.rates() for testbed in self._testbeds]
                self._points.append({"time_s": self._time_s, "rates": rates})

    def _describe_followed(self) -> Json | None:
        try:
            return self._followed.describe() if self._followed else None
        except RunError:  # Its guest has logged off, or has become smaller.
            self._followed = None
            return None
