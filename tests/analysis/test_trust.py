"""A run is right, or it fails: exit status 3, and a mark wherever its figures go."""

import csv
import json
from xml.etree import ElementTree

import pytest

from cpbase.errors import InputError
from cpsim.experiment import runner
from cpsim.results import outputs
from cpsim.sweep import driver
from tests.analysis import made_up
from tests.analysis.made_up import live_pair
from tests.support import REPOSITORY, result_of

SMALL = REPOSITORY / "configs/regress.toml", "--engine=model", "--set=run.measure=6s"
UNSETTLED = {"settled": False, "settle_seconds": 9, "unsettled_reason": "still filling"}
BUSY_HOST = {"cpu_busy": 0.99, "cpu_limited": True, "suggested_dilation": 3}


def rows(path):
    return list(csv.DictReader(path.open()))


@pytest.mark.parametrize(
    ("fields", "doubt"),
    [
        (UNSETTLED, "never settled in 9 s (still filling)"),
        ({"transactions": 1, "errors": 9999}, "most requests failed"),
        ({"guests": [{"userid": "L1", "errors": 3, "transactions": 0}]}, "every request to L1"),
        ({"host": BUSY_HOST}, "limited by host CPU"),
    ],
)
def test_what_makes_a_run_untrusted_and_no_baseline(invoke, save, tmp_path, fields, doubt):
    none, cmma = live_pair()
    assert doubt in result_of(cmma | fields).runs[0].doubts[0]
    doubtful = save("doubtful", none, cmma | fields)
    update = invoke("check", doubtful, "--baseline", tmp_path / "new", "--update")
    assert update.exit_code == 2 and doubt in update.stderr


def test_a_load_without_think_time_may_use_up_the_host():
    run = made_up.run(host=BUSY_HOST)
    run["config"]["workload"]["think"] = 0
    assert result_of(run).trusted


def test_an_unsettled_run_is_marked_everywhere(invoke, tmp_path):
    done = invoke("compare", *SMALL, "--modes=none,cmma", "--set=run.settle=0", "--out", tmp_path)
    assert done.exit_code == 3 and "cmma*" in done.stdout and "* Untrusted, none" in done.stdout
    for name in ("summary.csv", "runs.csv", "series.csv"):
        assert {row["trusted"] for row in rows(tmp_path / name)} == {"False"}
    assert all("untrusted" in page.read_text() for page in tmp_path.glob("*.[sh][vt]*"))
    checked = invoke("check", tmp_path, "--baseline", tmp_path)
    assert checked.exit_code == 3
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//error")) == 2


def test_a_sweep_marks_an_untrusted_run_and_makes_it_again(invoke, tmp_path):
    for _ in range(2):
        done = invoke("sweep", *SMALL, "--set=run.settle=0", "--out", tmp_path)
        assert done.exit_code == 3 and "cmma*" in done.stdout and "Resuming" not in done.stderr


def test_a_policy_with_a_fault_is_untrusted(invoke, tmp_path):
    (policy := tmp_path / "bad.policy").write_text("(/ 1 0)")
    done = invoke("run", *SMALL, "--mode=mom", f"--set=vmrm.policy={policy}")
    assert done.exit_code == 3 and "had a fault" in done.stderr


def test_a_result_names_the_policy_that_ran(invoke, tmp_path, monkeypatch):
    def edit_first(*arguments):
        policy.write_text("(+ 1 2)")
        return run_one(*arguments)

    (policy := tmp_path / "my.policy").write_text("(+ 1 1)")
    run_one = runner.run_one
    monkeypatch.setattr(runner, "run_one", edit_first)
    done = invoke("run", *SMALL, "--mode=mom", f"--set=vmrm.policy={policy}", "--json")
    shown = json.loads(invoke("config", "show", policy, "--json").stdout)
    assert json.loads(done.stdout)["runs"][0]["config"]["vmrm"]["policy_sha256"] == shown["sha256"]


@pytest.mark.parametrize("command", ["compare", "sweep"])
@pytest.mark.parametrize(("options", "dilation"), [([], 3), (["--set=run.dilation=1"], 1)])
def test_a_busy_host_dilates_all_modes_unless_the_user_chose(
    invoke, tmp_path, monkeypatch, command, options, dilation
):
    def on_a_slow_host(plan, *_):
        experiment = plan.experiment
        mode, dilation = experiment.run.mode.name, experiment.run.dilation
        host = BUSY_HOST if mode == "cmma" and dilation < 3 else {"cpu_busy": 0.5}
        fields = {"config": experiment.resolved(), "dilation": dilation, "equivalent_tx_per_s": 1}
        return made_up.typed(mode, host=host, **fields)

    monkeypatch.setattr(runner, "run_one", on_a_slow_host)
    monkeypatch.setattr(driver, "software_mark", lambda engine: "")
    done = invoke(command, SMALL[0], "--modes=none,cmma", *options, "--json", "--out", tmp_path)
    result = json.loads(done.stdout)
    assert [run["dilation"] for run in result["runs"]] == [dilation] * 2
    assert done.exit_code == (0 if dilation > 1 else 3)
    assert any("dilated time 3 times" in note for note in result["notes"]) == (dilation > 1)


def test_groups_have_their_own_figures_and_no_pooled_latency_is_shown(invoke, tmp_path):
    groups = "--set=groups.quick.workload.files=9", "--set=groups.slow.workload.file_size=1M"
    done = invoke("compare", *SMALL, *groups, "--modes=cmma", "--out", tmp_path)
    assert "Latency p50" not in done.stdout and done.stdout.count("latency p50") == 2
    for name in ("summary.csv", "runs.csv"):
        (row,) = rows(tmp_path / name)
        quick, slow = (float(row[f"groups.{g}.latency_p50_ms"]) for g in ("quick", "slow"))
        assert 0 < quick < slow
    charts = {path.stem for path in tmp_path.glob("*latency_p50*")}
    assert charts == {f"chart-1-groups.{name}.latency_p50_ms" for name in ("quick", "slow")}


def test_a_result_says_that_cmma_needs_our_kernel(invoke, tmp_path):
    done = invoke("compare", *SMALL, "--modes=none,cmma", "--out", tmp_path)
    assert "a distribution's kernel gives what mode cmma-unused" in " ".join(done.stdout.split())
    assert "cmma-unused" in (tmp_path / "report.html").read_text()


def test_settings_without_effect_are_named(invoke, monkeypatch):
    monkeypatch.setenv("CPSIM_KERNEL", __file__)
    settings = "--set=workload.writes=0.9", "--set=ksm.scale=9", "--set=workload.delivery=mmap"
    done = invoke("run", *SMALL, *settings, "--json")
    for name in ("CPSIM_KERNEL", "workload.writes", "ksm.scale", "workload.delivery"):
        assert name in done.stderr and name in str(json.loads(done.stdout)["notes"])


@pytest.mark.parametrize(
    ("before", "after", "figure"),
    [
        (
            [r | {"errors": 1} for r in live_pair()],
            [r | {"errors": 90} for r in live_pair()],
            "errors",
        ),
        (live_pair(), live_pair(none=0.5, cmma=1.5), "transaction rate"),
    ],
)
def test_check_sees_growing_errors_and_a_slowdown_of_all_modes(invoke, save, before, after, figure):
    done = invoke("check", save("after", *after), "--baseline", save("before", *before))
    assert done.exit_code == 1 and f"FAILED  {figure}:" in done.stdout


def test_junit_tells_an_aborted_repeat_from_one_that_passed(invoke, save):
    lost = {"mode": "cmma", "error": "no boot", "sweep": {"repeat": 2}}
    after = save("after", *live_pair(), aborted=[lost])
    invoke("check", after, "--baseline", save("before", *live_pair()))
    cases = ElementTree.parse(after / "junit.xml").findall(".//testcase")
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases)
    assert [case[0].text for case in cases if case[0].tag == "failure"] == ["aborted: no boot"]


def test_two_commands_cannot_share_a_folder(invoke, tmp_path):
    with outputs.result_folder(tmp_path):
        done = invoke("run", *SMALL, "--out", tmp_path)
    assert done.exit_code == 2 and "is writing to" in done.stderr


def test_a_full_disk_does_not_lose_the_run(invoke, tmp_path, monkeypatch):
    def no_space(path, text):
        raise InputError(f"cannot write {path} (No space left on device)")

    monkeypatch.setattr(outputs, "write_result", no_space)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    done = invoke("run", *SMALL, "--out", tmp_path / "full")
    (rescued,) = tmp_path.glob("data/cpsim/results/*/result.json")
    assert (
        done.exit_code == 1 and str(rescued.parent) in done.stderr and "Transactions" in done.stdout
    )
