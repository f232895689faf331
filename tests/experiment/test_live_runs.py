"""Small experiments on real guests. They check what happened, and never how fast."""

import json
import os
import signal
import threading

import pytest

from cpbase.errors import RunError
from cpbase.sample import users_by_id
from cpsim.config.loading import load_experiment
from cpsim.experiment.describing import describe_run
from cpsim.experiment.engines import checked, started
from cpsim.experiment.procedure import measure
from cpsim.experiment.verdict import judged
from cpsim.results import table
from tests.support import result_of, run_one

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
dilation = 1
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
    result = json.loads(done.stdout)
    # A busy host may limit a run.
    assert done.returncode == (0 if all(run["trusted"] for run in result["runs"]) else 3), (
        done.stderr
    )
    assert result == json.loads((out / "result.json").read_text())
    assert result["schema"] == 1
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
    text = table.render(result_of(*runs.values(), *runs.values()))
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

    with started(checked(experiment), None, print) as bench:
        run = judged(
            describe_run(experiment, "live", {}, measure(experiment, bench, sabotage))
        ).as_json()
        stopped = users_by_id(bench.control.sample())["LINUX02"]
    assert (stopped["logged_on"], stopped["resident_pages"], stopped["dasd_pages"]) == (False, 0, 0)
    killed, hung = run["problems"]
    assert killed.startswith("LINUX01 logged off") and hung.startswith("LINUX02 hung")
    assert run["errors"] > 0 and run["guests"][2]["transactions"] > 0
    assert not run["settled"] and run["doubts"][0].startswith("never settled")


def briefly(small, *overrides):
    ample = ["servers.count=1", "workload.files=4", "run.settle=0s", "run.measure=2s"]
    return run_one(load_experiment(small, [*ample, *overrides]), "live", None, print)


def test_a_kernel_warning_fails_the_run_and_a_programs_does_not(small):
    script = "echo WARNING: mine >/dev/console; echo 'BUG: made up' >/dev/kmsg"
    run = briefly(small, f'workload.setup="{script}"')
    assert run["problems"] == ["LINUX01 had a kernel warning: BUG: made up"]


def test_a_failing_line_of_the_setup_ends_the_run(small):
    with pytest.raises(RunError, match=r"(?s)workload.setup ended with status 1.*/missing"):
        briefly(small, 'workload.setup="cat /missing; true"')


def test_the_smallest_server_has_threads_for_the_most_connections(small):
    run = briefly(small, "servers.storage=64M", "workload.connections=256", "workload.think=4s")
    assert (run["problems"], run["whole_run"]["errors"]) == ([], 0)


def test_requests_that_are_still_open_count_in_the_latencies(small):
    def stop_the_guest(progress):
        if progress.startswith("measuring for"):
            os.kill(pid := bench.control.sample()["users"][0]["pid"], signal.SIGSTOP)
            threading.Timer(4, os.kill, (pid, signal.SIGCONT)).start()

    overrides = ["servers.count=1", "workload.files=4", "run.settle=0s", "run.measure=3s"]
    experiment = load_experiment(small, overrides)
    with started(checked(experiment), None, print) as bench:
        run = judged(
            describe_run(experiment, "live", {}, measure(experiment, bench, stop_the_guest))
        ).as_json()
    assert run["latency_ms"]["p99"] > 1500 and run["failed_guests"] == []
