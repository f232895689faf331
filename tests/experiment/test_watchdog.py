from collections import Counter

import pytest

from cpsim.experiment.span import Span
from cpsim.experiment.testbed import Tally
from cpsim.experiment.watchdog import Watchdog


class Operator:
    def __init__(self, guest_answers=False):
        self.commands, self.control = [], self
        self.answers = lambda userid: guest_answers

    def command(self, text):
        self.commands.append(text)


def sample(time_s, dasd_in=0, free_frames=100):
    counters = {"xstor_in": 0, "dasd_in": dasd_in, "disk_reads": 0, "disk_writes": 0}
    user = {"userid": "LINUX01", "logged_on": True, "page_wait": False, "counters": counters}
    return {"time_s": time_s, "storage": {"free_frames": free_frames}, "users": [user]}


@pytest.mark.parametrize(
    ("end", "tally", "hung"),
    [
        (sample(30), Tally(timeouts=1), True),
        (sample(30), Tally(), False),
        (sample(30, dasd_in=8), Tally(timeouts=1), False),
        (sample(30, free_frames=-5), Tally(timeouts=1), False),
        (sample(30), Tally(timeouts=1, latencies_ms=Counter([9.0])), False),
        (sample(10), Tally(timeouts=1), False),
    ],
)
def test_only_a_server_that_times_out_doing_nothing_is_forced(end, tally, hung):
    operator = Operator()
    watchdog = Watchdog(operator, timeout_s=30)
    watchdog.watch(Span(sample(0), end, {"LINUX01": tally}))
    assert operator.commands == (["FORCE LINUX01 IMMEDIATE"] if hung else [])
    assert list(watchdog.forced) == (["LINUX01"] if hung else [])


def test_a_guest_whose_linux_answers_is_only_slow():
    watchdog = Watchdog(Operator(guest_answers=True), timeout_s=30)
    watchdog.watch(Span(sample(0), sample(30), {"LINUX01": Tally(timeouts=1)}))
    assert watchdog.forced == {}
