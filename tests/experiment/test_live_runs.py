"""Small experiments on real guests. They check what happened, and never how fast."""

import json
import os
import signal

import pytest

from cpsim.config.experiment import load_experiment
from cpsim.experiment import runner, table
from cpsim.experiment.live import LiveEngine
from cpsim.experiment.procedure import measure
from cpsim.experiment.result import describe_run
from cpsim.experiment.verdict import problems, warnings
from vmrm.sample import users_by_id

pytestmark = pytest.mark.guests

SMALL = """
[system]
storage = "160M"
xstor = "16M"
paging = "512M"
[servers]
count = 2
storage = "160M"
[workload]
files = 100
think = "100ms"
think_sd = "10ms"
[vmrm]
interval = "500ms"
[run]
measure = "4s"
# Only a limit: a run goes on as soon as its paging and balloons are steady.
settle = "60s"
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("experiment") / "small.toml"
    path.write_text(SMALL)
    return path


@pytest.fixture(scope="module")
def runs(cpsim, small):
    out = small.parent / "out"
    done = cpsim("compare", small, "--modes", "none,cmm1,cmma", "--json", "--out", out)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result == json.loads((out / "result.json").read_text())
    assert result["schema"] == runner.SCHEMA == 1
    return {run["mode"]: run for run in result["runs"]}


@pytest.mark.parametrize("mode", ["none", "cmm1", "cmma"])
def test_every_mode_serves_correct_bodies_within_the_memory_bound(runs, mode):
    run = runs[mode]
    assert (run["engine"], run["servers"], run["overcommit"]) == ("live", 2, 2)
    assert (run["errors"], run["bad_bodies"], run["priming"]["transactions"]) == (0, 0, 200)
    # Both figures are rounded to 0.01, which at a low rate is more than 1%.
    rate = run["transactions"] / run["seconds"]
    assert run["tx_per_s"] == pytest.approx(rate, rel=0.01, abs=0.01)
    assert 0 < run["latency_ms"]["p50"] <= run["latency_ms"]["p95"] <= run["latency_ms"]["p99"]
    assert run["cpu_ms_per_tx"] > 0
    assert run["device_model"]["delay"] and run["config"]["run"]["mode"] == mode
    assert {"prime", "settle", "measure"} <= {point["phase"] for point in run["series"]}
    assert 160 / 2 < run["host"]["memory_mib"] <= run["host"]["memory_bound_mib"]


def test_without_cooperation_cp_pages(runs):
    run = runs["none"]
    assert run["paging_used_mib"] > 0 and run["stolen_stable"] > 0
    assert (run["essa_ops"], run["diag10_pages"], run["shrink_messages"]) == (0, 0, 0)
    assert run["min_guest_mib"] == 160


def test_vmrm_shrinks_real_balloons_to_the_floor(runs):
    run = runs["cmm1"]
    assert run["shrink_messages"] >= 2 and run["essa_ops"] == 0
    assert run["min_guest_mib"] == 64
    assert run["diag10_pages"] >= (160 - 64) * 256


def test_cmma_steals_volatile_pages_first(runs):
    run = runs["cmma"]
    assert run["essa_ops"] > 0 and run["shrink_messages"] == 0
    assert run["stolen_volatile"] > 5 * run["stolen_stable"]


def test_the_table_fits_a_terminal_and_labels_its_figures(runs):
    text = table.render([*runs.values(), *runs.values()])
    assert max(map(len, text.splitlines())) <= 80
    rates = [line.split()[1:] for line in text.splitlines() if "Transactions/s" in line]
    assert rates[0] + rates[1] == [f"{run['tx_per_s']:.1f}" for run in runs.values()] * 2
    assert "live engine. Disk service time is modelled" in " ".join(text.split())


def test_a_killed_and_a_hung_guest_are_named_and_the_other_goes_on(small):
    overrides = ["servers.count=3", "workload.files=4", "workload.timeout=4s", "run.settle=0s"]
    experiment = load_experiment(small, [*overrides, "system.storage=256M"])

    def sabotage(progress):
        if progress.startswith("measuring for"):
            users = users_by_id(bench.control.sample())
            os.kill(users["LINUX01"]["pid"], signal.SIGKILL)
            os.kill(users["LINUX02"]["pid"], signal.SIGSTOP)

    with LiveEngine().start(experiment, None, print) as bench:
        run = describe_run(experiment, "live", {}, measure(experiment, bench, sabotage))
        stopped = users_by_id(bench.control.sample())["LINUX02"]
    assert (stopped["logged_on"], stopped["resident_pages"], stopped["dasd_pages"]) == (False, 0, 0)
    killed, hung = problems(run)
    assert killed.startswith("LINUX01 logged off") and hung.startswith("LINUX02 hung")
    assert run["errors"] > 0 and run["guests"][2]["transactions"] > 0
    assert not run["settled"] and warnings(run)[0].startswith("never settled")
