"""When measuring may start, on made-up samples. tests/model has whole systems."""

from collections import Counter

import pytest

from cpbase.sample import Counters
from cpbase.units import PAGES_PER_MIB
from cpsim.config.experiment import Experiment
from cpsim.experiment.fields.latency import percentile, percentiles
from cpsim.experiment.history import History
from cpsim.experiment.span import Span
from cpsim.experiment.steady import Steadiness
from cpsim.experiment.testbed import Tally
from cpsim.results.schema import Decision


def experiment(mode="none"):
    """Windows are 5 s long. One client asks for 100 requests a second."""
    return Experiment.model_validate(
        {
            "servers": {"count": 1},
            "workload": {"connections": 1, "think": 0.01},
            "vmrm": {"interval": 2},
            "run": {"measure": 30, "mode": mode},
        }
    )


def sample(second, resident_mib=500, stolen_per_s=0, last_used_s=0):
    counters = dict.fromkeys(Counters.__annotations__, 0) | {"stolen_stable": stolen_per_s * second}
    user = {"userid": "LINUX01", "resident_pages": resident_mib * PAGES_PER_MIB}
    return {
        "time_s": second,
        "counters": counters,
        "storage": {
            "frames": 1024 * PAGES_PER_MIB,
            "xstor_pages": 0,
            "paging_used": 0,
            "last_used_s": {"stolen_stable": last_used_s},
        },
        "devices": {"block_pages": 8, "io_ms": 12, "paging_volumes": 2, "overlap": 1},
        "mdc": {"storage_pages": 0, "xstor_pages": 0},
        "ksm": {"run": 0, "full_scans": 0, "pages_sharing": 0},
        "users": [user | {"shared_pages": 0, "xstor_pages": 0}],
    }


def obstacle(samples=sample, rates=(100,) * 10, mode="none", decisions=()):
    guest, calm = {"size_pages": 0}, {"shortage": False, "reason": ""}
    decisions = [
        Decision(**each | calm | {"guests": [each["guests"][0] | guest]}) for each in decisions
    ]
    steadiness = Steadiness(experiment(mode), samples(0), primed_s=0, limit_s=600, thorough=False)
    for second, rate in enumerate(rates):
        tallies = {"LINUX01": Tally(Counter({1.0: rate}))}
        steadiness.add(Span(samples(second), samples(second + 1), tallies), decisions)
    return steadiness.obstacle()


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ([100] * 9, "judging the rates takes 10 s"),
        ([100] * 5 + [96] * 5, None),
        ([100] * 5 + [50] * 5, "the rate went from 100.0 to 50.0 tx/s"),
        ([100] * 5 + [50] * 10, None),
    ],
)
def test_rates_must_agree_in_two_windows(rates, expected):
    assert obstacle(rates=rates) == expected


@pytest.mark.parametrize(
    ("resident_mib", "is_steady"),
    [
        (lambda second: 500 + 2 * second, False),
        (lambda second: 500 + 20 * (second % 2), True),
        (lambda second: 500 - 40 / 2**second, True),
        (lambda second: 500 if second < 5 else 700, False),
    ],
)
def test_a_constant_rate_is_not_enough_while_memory_fills(resident_mib, is_steady):
    assert (obstacle(lambda second: sample(second, resident_mib(second))) is None) == is_steady


@pytest.mark.parametrize(
    ("stolen_per_s", "last_used_s", "is_steady"),
    [(1000, -9, False), (1000, 1, True), (9, -9, True)],
)
def test_nor_while_cp_takes_what_priming_left(stolen_per_s, last_used_s, is_steady):
    found = obstacle(lambda second: sample(second, 500, stolen_per_s, last_used_s))
    assert (found is None) == is_steady


@pytest.mark.parametrize(
    ("time_s", "action", "growth_pending", "expected"),
    [
        (0, "hold", False, "VMRM has not seen a whole interval of the load"),
        (8, "shrink", False, "VMRM changed its targets"),
        (8, "hold", True, "VMRM is about to let guests grow"),
        (8, "hold", False, None),
    ],
)
def test_vmrm_must_have_seen_the_load_and_be_content(time_s, action, growth_pending, expected):
    guest = {"userid": "LINUX01", "action": action, "target_pages": 0, "actual_pages": 0}
    decision = {"time_s": time_s, "policy": "classic", "warnings": {}, "guests": [guest]}
    assert (
        obstacle(mode="cmm1", decisions=[decision | {"growth_pending": growth_pending}]) == expected
    )


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [(100, 200, "balloons are still filling"), (200, 200, None), (100, 950, None)],
    ids=["slow", "stuck", "full"],
)
def test_balloons_that_fill_slowly_are_waited_for(before, now, expected):
    guest = {"userid": "LINUX01", "action": "hold", "target_pages": 1000}
    calm = {"policy": "classic", "warnings": {}, "growth_pending": False}
    decisions = [
        calm | {"time_s": time_s, "guests": [guest | {"actual_pages": pages}]}
        for time_s, pages in ((5, before), (39, now))
    ]
    assert obstacle(rates=(100,) * 40, mode="cmm1", decisions=decisions) == expected


def test_a_mean_weighs_ticks_by_their_length():
    history = History(10)
    history.add(11, {"rate": 8})
    history.add(14, {"rate": 4})
    assert (history.mean("rate", 10, 14), history.means("rate", 10, 2)) == (5, [6, 4])


def test_percentiles_are_by_nearest_rank():
    assert [percentile(Counter(range(1, 21)), percent) for percent in (50, 95, 99)] == [10, 19, 20]
    assert percentile(Counter(), 50) is None


def test_latencies_include_timeouts_and_late_open_requests_and_never_round_to_zero():
    tally = Tally(Counter({0.04: 18}), timeouts=1, open_s=[17.0, 0.00001])
    found = dict(
        percentiles(Span({}, {}, {"LINUX01": tally}), experiment().server_groups(), 1, over=1)
    )
    assert found == {"p50": 0.04, "p95": 17000, "p99": 30000}


def test_a_tally_does_not_grow_with_its_transactions():
    tally = Tally.parse({"latencies_ms": [16 + n / 1e5 for n in range(100_000)]})
    assert tally.transactions == 100_000 and len(tally.latencies_ms) <= 101
