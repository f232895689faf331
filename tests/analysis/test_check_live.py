"""The rules for live runs, on made-up series whose noise is known."""

import json
from xml.etree import ElementTree

import pytest

from cpsim.check.noise import Estimate
from cpsim.check.verdict import check
from cpsim.results.result import Result
from tests.analysis.made_up import live_pair, run, series


def failures(after, before):
    findings = check(Result(runs=after), Result(runs=before))
    return [finding.figure for finding in findings if finding.outcome == "failed"]


def test_errors_of_a_ratio_and_a_difference():
    # Relative errors of 3% and 4% make 5%.
    assert Estimate(200, 6, 9).over(Estimate(100, 4, 9))[:2] == pytest.approx((2, 0.1))
    assert Estimate(5, 1, 9).minus(Estimate(3, 1, 9)) == pytest.approx((2, 2**0.5, 18))


def test_a_slower_host_is_no_regression():
    assert failures(live_pair(none=5, cmma=15), live_pair(none=10, cmma=30)) == []


def test_the_tolerance_follows_the_noise():
    def after_losing_a_fifth(scatter):
        return failures(live_pair(cmma=24, scatter=scatter, seed=1), live_pair(scatter=scatter))

    assert after_losing_a_fifth(0.02) == ["transaction rate over that of none"]
    assert after_losing_a_fifth(0.5) == []


def test_noise_alone_seldom_fails_and_a_halved_rate_always_does():
    def caught(cmma, seed):
        after = live_pair(cmma=cmma, scatter=0.15, seed=2 * seed)
        return bool(failures(after, live_pair(scatter=0.15, seed=2 * seed + 1)))

    assert sum(caught(30, seed) for seed in range(100)) <= 2
    assert all(caught(15, seed) for seed in range(20))


def test_an_erratic_result_does_not_widen_its_own_tolerance():
    assert failures(live_pair(cmma=20, scatter=0.6, seed=1), live_pair(scatter=0.02))


def test_repeats_that_disagree_widen_the_tolerance():
    steady = [each for _ in range(3) for each in live_pair()]
    unsteady = [each for cmma in (22, 30, 38) for each in live_pair(cmma=cmma)]
    assert failures(live_pair(cmma=24), steady)
    assert not failures(live_pair(cmma=24), unsteady)


def test_stable_steals_fail_and_reach_junit(invoke, save):
    result = save("now", *live_pair(stable=40))
    done = invoke("check", result, "--baseline", save("then", *live_pair()))
    assert done.exit_code == 1
    assert "FAILED  share of steals that took stable pages: 0.000 -> 0.400" in done.stdout
    suite = ElementTree.parse(result / "junit.xml").find("testsuite")
    assert suite.get("failures") == "2" and int(suite.get("tests")) == len(
        suite.findall("testcase")
    )
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == [
        "paging per transaction over that of none",
        "share of steals that took stable pages",
    ]


@pytest.mark.parametrize(
    ("fields", "figure"),
    [({"errors": 3}, "errors"), ({"bad_bodies": 1}, "run"), ({"problems": ["hung"]}, "run")],
)
def test_a_failed_run_fails(fields, figure):
    none, cmma = live_pair()
    assert failures([none, cmma | fields], live_pair()) == [figure]


def test_an_aborted_mode_fails(invoke, save):
    result = save("now", live_pair()[0], aborted=[{"mode": "cmma", "error": "CP ended"}])
    done = invoke("check", result, "--baseline", save("then", *live_pair()), "--json")
    assert done.exit_code == 1
    assert json.loads(done.stdout)["findings"][1]["detail"] == "aborted: CP ended"


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([run(servers=9), run("cmma", servers=9)], "servers.count is 9, and 8 in the baseline"),
        ([run(engine="model"), run("cmma", engine="model")], "the result is modelled"),
        ([run(), run("cmm1")], "the baseline has no mode cmm1"),
        ([run()], "the result lacks cmma"),
        ([run(), run("cmma")], "too short"),
    ],
)
def test_what_cannot_be_compared_is_refused(invoke, save, runs, message):
    done = invoke("check", save("now", *runs), "--baseline", save("then", *live_pair()))
    assert done.exit_code == 2 and message in done.stderr


def test_one_mode_has_no_ratios(invoke, save):
    result = save("now", run(series=series(10)))
    done = invoke("check", result, "--baseline", result)
    assert done.exit_code == 2 and "two or more modes" in done.stderr


def test_a_reduced_baseline_judges_as_the_whole_result_does(invoke, save, tmp_path):
    whole, reduced = save("then", *live_pair(scatter=0.2)), tmp_path / "baseline"
    assert invoke("check", whole, "--baseline", reduced, "--update").exit_code == 0
    assert "/" not in (reduced / "result.json").read_text()
    result = save("now", *live_pair(scatter=0.2, seed=1))
    verdicts = [invoke("check", result, "--baseline", each, "--json") for each in (whole, reduced)]
    assert json.loads(verdicts[0].stdout)["findings"] == json.loads(verdicts[1].stdout)["findings"]


def test_update_loses_nothing(invoke, save, tmp_path):
    result, other = save("now", *live_pair()), tmp_path / "notes.txt"
    other.write_text("mine")
    before = (result / "result.json").read_text()
    for baseline in (result, other):
        assert invoke("check", result, "--baseline", baseline, "--update").exit_code == 2
    assert ((result / "result.json").read_text(), other.read_text()) == (before, "mine")
