"""Time dilation, and the finding that calls for it."""

from collections import Counter
from pathlib import Path

import pytest

from cpbase.errors import InputError
from cpsim.config.dilation import dilated
from cpsim.config.loading import load_experiment
from cpsim.experiment.fields import host_limit
from cpsim.experiment.span import Span
from cpsim.experiment.testbed import Tally
from cpsim.report.page import write_report
from cpsim.results import summary, table
from cpsim.results.result import Result
from cpsim.results.schema import Host
from cpsim.results.trust import host_limit_in_words
from tests.support import run_one

DEMO = Path(__file__).parents[2] / "configs/demo.toml"


def modelled(*overrides):
    return run_one(load_experiment(DEMO, overrides), "model", None, lambda text: None)


@pytest.fixture(scope="module")
def thrashing():
    return [modelled("run.mode=none", f"run.dilation={dilation}") for dilation in (1, 4)]


def test_every_time_stretches_and_nothing_else():
    plain = load_experiment(DEMO, ["run.dilation=2.5"])
    before, after = plain.resolved(), dilated(plain).resolved()
    assert after["workload"]["think"] == pytest.approx(1.55)
    assert after["workload"]["timeout"] == 75
    assert after["disks"]["io_time"] == pytest.approx(0.030)
    assert after["disks"]["page_time"] == pytest.approx(0.00025)
    assert after["vmrm"]["interval"] == 7.5
    assert after["run"] == before["run"] | {"measure": 37.5, "settle": 54000}
    assert (after["system"], after["servers"]) == (before["system"], before["servers"])


@pytest.mark.parametrize(("key", "sleep_s"), [("ksm.sleep=1s", 3), ("ksm.pages_to_scan=9", 0.06)])
def test_the_scanner_slows_down_too(key, sleep_s):
    slow = dilated(load_experiment(DEMO, [key, "run.dilation=3"]))
    assert slow.ksm.sleep == pytest.approx(sleep_s)


@pytest.mark.parametrize("value", ["0", "0.5", "61", "nan", "true", "3s"])
def test_an_impossible_dilation_is_refused(value):
    with pytest.raises(InputError, match=r"run\.dilation"):
        load_experiment(DEMO, [f"run.dilation={value}"])


def test_a_run_limited_by_disks_is_equivalent_at_any_dilation(thrashing):
    plain, slow = thrashing
    assert plain["paging_busy"] > 0.9 and plain["equivalent_tx_per_s"] == plain["tx_per_s"]
    assert slow["equivalent_tx_per_s"] == pytest.approx(plain["tx_per_s"], rel=0.2)
    assert slow["equivalent_tx_per_s"] == pytest.approx(4 * slow["tx_per_s"], abs=0.03)
    assert slow["equivalent_latency_ms"]["p50"] == pytest.approx(
        slow["latency_ms"]["p50"] / 4, 0.01
    )
    assert (slow["seconds"], slow["device_model"]["io_ms"]) == (4 * plain["seconds"], 48)
    assert slow["config"]["run"]["measure"] == plain["seconds"]
    assert slow["config"]["disks"]["io_time"] == 0.012


def test_dilation_frees_a_run_that_processors_limit():
    starved = ("model.processors=1", "workload.think=100ms", "workload.think_sd=0", "run.measure=6")
    plain, slow = (modelled(*starved, f"run.dilation={dilation}") for dilation in (1, 10))
    assert plain["cpu_utilization"] > 0.95 and slow["cpu_utilization"] < 0.5
    assert slow["equivalent_tx_per_s"] == pytest.approx(12 / 0.1, rel=0.1)


def test_vmrm_keeps_its_pace_and_its_thresholds():
    """At 1/60 of the rate, a guest's reads would be too rare for it to count as hungry."""
    run = modelled("run.mode=cmm1", "run.dilation=60", "run.measure=10s")
    times = [decision["time_s"] for decision in run["vmrm_decisions"]]
    assert times[1] - times[0] == pytest.approx(180)
    assert (run["settled"], run["min_guest_mib"], run["balloon_reversals"]) == (True, 64, 0)


def test_table_summary_and_report_tell_the_two_rates_apart(thrashing, tmp_path):
    for run, told in zip(thrashing, (False, True), strict=True):
        result = Result.model_validate({"runs": [run]})
        page = write_report(result, tmp_path).read_text()
        for text in (table.render(result), summary.render(result), page):
            assert ("equivalent" in text.lower()) == told
            assert f"{run['tx_per_s']:.1f}" in text and f"{run['equivalent_tx_per_s']:.1f}" in text
    assert "time dilated 4" in page


def limit(host_busy, cp_s, guest_s, offered_per_s=200, dilation=1, processors=2):
    """100 transactions a second for 10 s, from a guest with two CPUs."""
    users = [{"userid": "LINUX01", "guest": True, "cpus": 2}]
    start, end = ({"time_s": t, "cp_cpu_s": s, "users": users} for t, s in ((0, 0), (10, cp_s)))
    span = Span(start, end, {"LINUX01": Tally(Counter({1.0: 1000}))}, {"LINUX01": guest_s})
    return host_limit.with_limit(
        Host(cpu_busy=host_busy, processors=processors), span, offered_per_s, dilation
    )


@pytest.mark.parametrize(
    ("busy", "part"),
    [((0.95, 5, 12), "its processors"), ((0.2, 9.5, 1), "CP's one"), ((0.2, 1, 19), "one guest")],
)
def test_any_saturated_part_is_named_with_a_dilation_that_frees_it(busy, part):
    host = limit(*busy)
    assert host.cpu_limited and host.suggested_dilation == 4  # 0.95 * 2 / 0.6 = 3.2
    assert part in host_limit_in_words(host) and "run.dilation=4" in host_limit_in_words(host)
    assert limit(*busy, dilation=3).suggested_dilation == 10


def test_no_dilation_is_suggested_where_none_is_needed_or_none_helps():
    easy, flat_out = limit(0.8, 8, 16), limit(1, 1, 1, offered_per_s=None)
    assert (easy.cpu_limited, easy.suggested_dilation) == (False, None)
    assert flat_out.cpu_limited and "dilation" not in host_limit_in_words(flat_out)


def test_no_dilation_is_suggested_against_other_programs():
    assert limit(1, 1, 1).suggested_dilation is None
