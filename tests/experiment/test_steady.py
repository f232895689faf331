"""When measuring may start."""

import pytest

from cpsim.experiment.result import percentile
from cpsim.experiment.steady import Steadiness
from vmrm.sample import Counters


def obstacle_after(counter, rates, decision=None, vmrm_interval_s=None):
    """Windows are 5 s long, and 100 pages/s are negligible."""

    def sample(second):
        counters = dict.fromkeys(Counters.__annotations__, 0) | {counter: sum(rates[:second])}
        ksm = {"run": 0, "full_scans": 0}
        return {"time_s": second, "counters": counters, "storage": {"frames": 100_000}, "ksm": ksm}

    steadiness = Steadiness(sample(0), 30, vmrm_interval_s)
    for second in range(1, len(rates) + 1):
        steadiness.add(sample(second))
    return steadiness.obstacle(decision)


@pytest.mark.parametrize(
    ("counter", "rates", "obstacle"),
    [
        ("dasd_in", [1000] * 9, "judging the rates takes 10 s"),
        ("dasd_in", [1000] * 5 + [1200] * 5, None),
        ("dasd_in", [1000] * 5 + [2000] * 5, "DASD paging went from 1000 to 2000 pages/s"),
        ("dasd_in", [1000] * 5 + [2000] * 10, None),
        ("xstor_out", [0] * 5 + [90] * 5, None),
        ("xstor_out", [900] * 5 + [0] * 5, "xstor paging went from 900 to 0 pages/s"),
        ("diag10_pages", [0] * 9 + [1], "balloons are moving"),
    ],
)
def test_rates_must_agree_in_two_windows(counter, rates, obstacle):
    assert obstacle_after(counter, rates) == obstacle


@pytest.mark.parametrize(
    ("time_s", "action", "growth_pending", "obstacle"),
    [
        (2, "hold", False, "VMRM has not seen a whole interval of the load"),
        (8, "shrink", False, "VMRM is still changing targets"),
        (8, "hold", True, "VMRM is still changing targets"),
        (8, "hold", False, None),
    ],
)
def test_vmrm_must_have_seen_the_load_and_be_content(time_s, action, growth_pending, obstacle):
    decision = {"time_s": time_s, "growth_pending": growth_pending, "guests": [{"action": action}]}
    assert obstacle_after("dasd_in", [0] * 10, decision, vmrm_interval_s=6) == obstacle


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(1, 21), percent) for percent in (50, 95, 99)] == [10, 19, 20]
    assert percentile([], 50) is None
