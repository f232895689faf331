"""Sweeps, on the model."""

import json
import os
import signal
import socket
import subprocess
import sys
from unittest.mock import MagicMock

import distributed
import pytest

from cpsim.config.cases import read_cases
from cpsim.config.experiment import Experiment
from cpsim.results.intervals import mean_of
from cpsim.results.outputs import result_folder
from cpsim.sweep import driver, workers
from cpsim.sweep.jobs import plan
from tests.support import CPSIM, DEADLINE_S, REPOSITORY, children, eventually, is_alive

SWEEP = ["sweep", REPOSITORY / "configs/regress.toml", "--engine=model", "--set=run.measure=6s"]
GRID = [*SWEEP, "--modes=none,cmma", "--vary=servers.count=2,3", "--repeats=2"]


@pytest.fixture(scope="module")
def serial(invoke, tmp_path_factory):
    out = tmp_path_factory.mktemp("serial")
    done = invoke(*GRID, "--jobs=1", "--json", "--out", out)
    assert done.exit_code == 0, done.stderr
    return out, done


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def test_an_interval_from_the_table():
    # s = 1, n = 3, and t for 2 degrees of freedom is 4.303.
    assert mean_of([9, 10, 11]) == pytest.approx((10, 4.303 / 3**0.5), abs=1e-3)
    assert mean_of([9]) == (9, None)


def test_every_point_is_repeated_and_summarised(serial):
    out, done = serial
    result = json.loads(done.stdout)
    assert result == json.loads((out / "result.json").read_text())
    assert [(r["config"]["run"]["seed"], r["servers"], r["mode"]) for r in result["runs"]] == [
        (seed, servers, mode) for seed in (1, 2) for servers in (2, 3) for mode in ("none", "cmma")
    ]
    first, second = (result["runs"][index]["tx_per_s"] for index in (2, 6))
    assert first != second
    assert result["summary"][2]["tx_per_s"] == pytest.approx(
        {"mean": (first + second) / 2, "ci95": 12.706 * abs(first - second) / 2}, rel=1e-3
    )
    assert "[8/8, 0:00:00 left]" in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_parallel_sweep_resumes(invoke, serial, tmp_path, ending):
    arguments = [*CPSIM, *GRID, "--repeats=100", "--jobs=2", "--out", tmp_path]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as sweep:
        try:
            eventually(lambda: len(list(tmp_path.glob("points/*.json"))) >= 3)
            family = descendants(sweep.pid)
        finally:
            sweep.send_signal(ending)
        sweep.wait(DEADLINE_S)
    assert len(family) >= 2
    eventually(lambda: not any(map(is_alive, family)))
    if ending == signal.SIGTERM:
        assert json.loads((tmp_path / "result.json").read_text())["aborted"]

    damaged, *kept = sorted(tmp_path.glob("points/*.json"), key=os.path.getmtime)
    damaged.write_text('{"software": ')
    inodes = [path.stat().st_ino for path in kept]
    assert "Resuming" in invoke(*GRID, "--jobs=1", "--out", tmp_path).stderr
    assert [path.stat().st_ino for path in kept] == inodes
    assert invoke("check", tmp_path, "--baseline", serial[0]).exit_code == 0


def test_runs_of_other_software_are_not_reused(invoke, tmp_path, monkeypatch):
    def measured(*options):
        return "tx/s" in invoke(*SWEEP, "--out", tmp_path, *options).stderr

    assert [measured(), measured(), measured("--fresh")] == [True, False, True]
    monkeypatch.setattr(driver, "software_mark", lambda engine: "rebuilt")
    assert measured()


def test_cases_share_points_and_skip_small_partitions(invoke, tmp_path):
    (tmp_path / "cases.toml").write_text(
        '[cases.a]\ntitle = "[bold]A"\nmodes = "partition"\nvary = ["servers.count=2,3"]\n'
        '[cases.b]\nmodes = "partition"\nset = ["servers.count=2"]\n'
    )
    done = invoke(*SWEEP, "--cases", tmp_path / "cases.toml", "--out", tmp_path)
    assert done.exit_code == 0 and "[1/1," in done.stderr
    assert "[bold]A (modelled)" in done.stdout and "b (modelled)" in done.stdout
    assert "servers.count=3: a partition of 58M is too small" in done.stdout


def test_the_study_covers_its_range():
    cases = read_cases(REPOSITORY / "configs/sweeps/ibm-study.toml")
    jobs = plan(REPOSITORY / "configs/ibm-apache.toml", [], cases[:2], 1)
    assert len(plan(REPOSITORY / "configs/ibm-apache.toml", [], cases, 1)) > len(jobs)
    ends = {"none": 32, "partition": 32, "cmm1": 64, "cmma": 64, "cmma-unused": 64, "both": 64}
    for mode, most in ends.items():
        counts = [job.experiment.servers.count for job in jobs if job.mode == mode]
        assert (min(counts), max(counts)) == (8, most)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vary=servers.count"], "write KEY=V1,V2"),
        (["--vary=servers.cuont=2"], "did you mean servers.count"),
        (["--vary=servers.count=2,many"], "--vary servers.count=many"),
        (["--vary=servers.count=2", "--vary=Servers.Count=3"], "varied twice"),
        (["--vary=run.mode=none"], "--modes none"),
        (["--modes=cmmma"], "did you mean cmma"),
        (["--modes=partition"], "too small to boot"),
        (["--repeats=1000000000"], "the limit is 2,000"),
        (["--engine=live", "--jobs=2"], "disturb each other"),
        (["--cases=x", "--modes=none"], "leave out --modes"),
    ],
)
def test_bad_input_starts_nothing(invoke, tmp_path, options, message):
    done = invoke(*SWEEP, *options, "--out", tmp_path / "out")
    assert done.exit_code == 2 and message in done.stderr
    assert not (tmp_path / "out").exists()


def test_two_sweeps_cannot_share_a_directory(invoke, tmp_path):
    with result_folder(tmp_path):
        done = invoke(*SWEEP, "--out", tmp_path)
    assert done.exit_code == 2 and "another sweep" in done.stderr


def test_a_dask_cluster_gives_the_same_runs(invoke, serial, tmp_path):
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path / "dask",
    ) as cluster:
        done = invoke(*GRID, "--scheduler", cluster.scheduler_address, "--out", tmp_path)
        assert done.exit_code == 0, done.stderr
        assert cluster.scheduler.n_tasks == 8
    assert invoke("check", tmp_path, "--baseline", serial[0]).exit_code == 0


def test_a_worker_with_other_software_or_another_policy_refuses(tmp_path, monkeypatch):
    monkeypatch.setattr(distributed, "get_worker", MagicMock)
    (policy := tmp_path / "my.policy").write_text("1")
    experiment = Experiment.model_validate({"vmrm": {"policy": str(policy)}})
    ours = workers.source_mark("model")
    assert "another cpsim" in workers._on_cluster(experiment, "model", "old", {}, tmp_path)
    assert f"another {policy}" in workers._on_cluster(experiment, "model", ours, {}, tmp_path)


def test_a_missing_scheduler_or_dask_is_explained(invoke, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options = [*SWEEP, "--out", tmp_path, f"--scheduler=127.0.0.1:{deaf.getsockname()[1]}"]
        unreachable = invoke(*options)
        monkeypatch.setitem(sys.modules, "distributed", None)
        uninstalled = invoke(*options)
    assert unreachable.exit_code == 2 and "cannot connect" in unreachable.stderr
    assert uninstalled.exit_code == 2 and ".[dask]" in uninstalled.stderr
