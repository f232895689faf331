"""One measurement counts once, and two experiments never pass for repeats of one."""

import pytest

from cpbase.errors import InputError
from cpsim.check.verdict import check
from cpsim.config.cases import Case
from cpsim.results.result import Result
from cpsim.results.summary import summarise
from cpsim.sweep.jobs import plan
from tests.analysis.made_up import live_pair, swept
from tests.support import REPOSITORY, result_of

EXPERIMENT = REPOSITORY / "configs/regress.toml"


def in_cases(runs, *titles):
    return Result(runs=[run | {"sweep": {"case": title}} for title in titles for run in runs])


def test_a_shared_point_does_not_narrow_the_tolerance():
    before, after = live_pair(scatter=0.2), live_pair(scatter=0.2, seed=1)
    once = check(in_cases(after, "a"), in_cases(before, "a"))
    assert check(in_cases(after, "a", "b"), in_cases(before, "a", "b")) == once


def test_a_stored_copy_is_no_repeat():
    (point,) = summarise(result_of(swept("none", 8, 10.0), swept("none", 8, 10.0)).runs)
    assert (point["repeats"], point["tx_per_s"]) == (1, {"mean": 10.0, "ci95": None})


def test_cases_of_one_title_list_a_point_once():
    cases = [Case(title="T", vary=(f"servers.count={counts}",)) for counts in ("1,2", "2,3")]
    assert [job.experiment.servers.count for job in plan(EXPERIMENT, [], cases, 1)] == [1, 2, 3]


def test_other_settings_under_one_title_are_kept_apart():
    cases = [Case(title="T", set=(f"servers.count={count}",)) for count in (1, 2)]
    jobs = plan(EXPERIMENT, [], cases, 1)
    assert {job.place.case: job.experiment.servers.count for job in jobs} == {
        "T": 1,
        "T (case 2)": 2,
    }


def test_a_baseline_holds_in_another_checkout():
    def with_folder(path):
        runs = live_pair()
        for run in runs:
            run["config"]["workload"]["directory"] = path
        return Result(runs=runs)

    assert check(with_folder("/ci/job"), with_folder("/home/me/job"))
    with pytest.raises(InputError, match=r"workload\.directory is other, and job"):
        check(with_folder("/ci/other"), with_folder("/home/me/job"))
