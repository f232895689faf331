"""Every workload on real guests, as groups of one system."""

import json
from functools import partial

import pytest

from cpsim.build import ensure_products
from cpsim.config.loading import load_experiment
from cpsim.experiment.clients import generate_load
from cpsim.experiment.testbed import Tally
from cpsim.experiment.webdisk import file_checksums
from cpsim.report.page import write_report
from cpsim.results import table
from cpsim.results.result import Result
from tests.support import eventually, spec_of

pytestmark = pytest.mark.guests

ALL_KINDS = """
[system]
storage = "640M"
xstor = "0"
paging = "256M"
disk_delay = false
[servers]
count = 1
storage = "96M"
[workload]
connections = 1
think = "20ms"
think_sd = "2ms"
size = "8M"
period = "2s"
[run]
mode = "none"
measure = "6s"

[groups.knobs]
workload = { kind = "memknobs", size = "88M", min_size = "80M", step = "4M" }
[groups.cycle]
mode = "cmma"
# The series has a point each second, so the buffer must stay whole for well over that.
workload = { kind = "cycle", period = "4s", duty = 0.7, duty_spread = 0 }
[groups.database]
workload = { kind = "dirty", step = "64K" }
[groups.own]
workload.kind = "command"
workload.directory = "job"
workload.setup = "echo world >made"
workload.command = "cat given made"
workload.expect = "hello\\nworld"
[groups.web]
workload = { files = 4, load = [0, 1], load_step = "1s" }
"""
# The buffer is the only mapping of which the program has touched 4 MiB.
OVERWRITE_A_PAGE = """
pid=$(pidof workload)
start=$(awk '/^[0-9a-f]+-/ { range = $1 } /^Rss:/ && $2 >= 4096 { print range }' /proc/$pid/smaps)
dd if=/dev/zero of=/proc/$pid/mem bs=4096 count=1 conv=notrunc seek=$((0x${start%-*} / 4096 + 700))
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    (folder / "job").mkdir()
    (folder / "job" / "given").write_text("hello\n")
    (folder / "all.toml").write_text(ALL_KINDS)
    return folder / "all.toml"


@pytest.fixture(scope="module")
def result(cpsim, file):
    done = cpsim("run", file, "--json")
    # A busy host may limit a run.
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def run(result):
    return result["runs"][0]


@pytest.fixture(scope="module")
def groups(run):
    return {group["name"]: group for group in run["groups"]}


def test_every_group_works_without_a_fault(run, groups):
    assert [group["mode"] for group in groups.values()] == ["none", "cmma", "none", "none", "none"]
    assert all(group["transactions"] for group in groups.values())
    assert sum(group["transactions"] for group in groups.values()) == run["transactions"]
    assert (run["whole_run"]["errors"], run["whole_run"]["bad_bodies"]) == (0, 0)
    assert run["settled"]
    assert [doubt for doubt in run["doubts"] if not doubt.startswith("limited by host CPU")] == []


def test_a_buffer_that_does_not_fit_goes_to_the_swap_disk(run, groups):
    knobs = groups["knobs"]
    assert knobs["guest_swap_in"] == run["guest_swap_in"] > 0
    assert knobs["guest_swap_out"] == run["guest_swap_out"] > 0
    # Each figure is rounded by up to 0.005.
    assert knobs["mib_per_s"] == pytest.approx(4 * knobs["tx_per_s"], abs=0.026)


def test_cycle_times_its_touches(run, groups):
    assert all(groups["cycle"]["touch_ms_per_mib"].values())
    assert groups["knobs"]["touch_ms_per_mib"] == {"first": None, "again": None}
    assert {0, 8} <= {point["groups"]["cycle"]["held_mib"] for point in run["series"]}


def test_the_host_holds_what_cp_counts(run):
    for point in run["series"]:
        assert point["host_mib"] == pytest.approx(point["resident_mib"] + point["mdc_mib"], rel=0.3)


def test_the_table_and_the_report_show_the_groups(result, run, tmp_path):
    assert "database: transactions/s" in table.render(Result.model_validate(result))
    page = write_report(Result.model_validate(result), tmp_path).read_text()
    assert "Memory and demand" in page
    assert "Group cycle: 1 server of 96M with 96M of swap, in mode cmma" in page
    assert "groups.web.tx_per_s" in (tmp_path / "series.csv").read_text()


def test_wrong_contents_are_noticed(boot, file):
    small = ["size=8M", "min_size=8M", "step=1M"]
    overrides = [f"groups.knobs.workload.{key}" for key in small]
    overrides += ["groups.database.workload.writes=0", "groups.database.workload.size=128K"]
    overrides += ["groups.cycle.workload.kind=command", "groups.cycle.workload.command=exit 3"]
    experiment = load_experiment(file, overrides)
    system = boot(spec_of(experiment))
    sockets = {userid: system.http_socket(userid) for userid in experiment.userids}
    load = partial(generate_load, ensure_products().load, experiment, sockets, file_checksums)
    totals = {userid: Tally() for userid in experiment.userids}

    def until(clients, condition):
        def holds():
            for userid, tally in clients.take().items():
                totals[userid].add(tally)
            return condition()

        eventually(holds)

    with load("prime") as clients:
        until(clients, lambda: all(tally.finished for tally in totals.values()))
    assert not any(tally.bad_bodies for tally in totals.values())
    system.shell("LINUX01", OVERWRITE_A_PAGE)
    system.shell("LINUX03", "printf x | dd of=/mnt/table bs=1 seek=70000 conv=notrunc")
    system.shell("LINUX04", "echo again >>/mnt/made")
    with load("load") as clients:
        spoiled = [totals[userid] for userid in ("LINUX01", "LINUX03", "LINUX04")]
        until(clients, lambda: all(t.bad_bodies for t in spoiled) and totals["LINUX02"].errors)
    assert totals["LINUX01"].bad_bodies == 1
    assert "the command ended with status 3" in totals["LINUX02"].failing
    eventually(lambda: "page 1 of chunk 1 has wrong" in system.logs.console("LINUX03").read_text())


def test_a_failed_setup_is_reported(cpsim, tmp_path):
    (tmp_path / "e.toml").write_text(ALL_KINDS.partition("[groups")[0])
    keys = ["kind=command", "command=date", "setup=echo no licence; exit 7"]
    done = cpsim("run", tmp_path / "e.toml", *(f"--set=workload.{key}" for key in keys))
    assert done.returncode == 1
    assert "workload.setup ended with status 7\nno licence" in done.stderr


def test_a_random_read_of_discarded_pages_takes_one_disk_read(cpsim, tmp_path):
    (tmp_path / "reads.toml").write_text(
        """
        system = { storage = "256M", xstor = "0", paging = "256M", discard = "eager" }
        servers = { count = 1, storage = "96M" }
        run = { mode = "cmma", measure = "4s", settle = "20s", dilation = 1 }
        [workload]
        kind = "dirty"
        size = "4M"
        step = "64K"
        writes = 0
        dirty_limit = "1%"
        dirty_expiry = "1s"
        think = "100ms"
        think_sd = "0"
        """
    )
    run = json.loads(cpsim("run", tmp_path / "reads.toml", "--json").stdout)["runs"][0]
    assert run["discards_found"] > 8 * run["transactions"] > 0
    assert run["disk_reads"] < 4 * run["transactions"]
