"""Anonymous memory, swapping, dirty pages and groups, in cases that can be worked out by hand."""

from pathlib import Path

import pytest

from cpsim.config.loading import load_experiment
from tests.support import run_one

DEMO = Path(__file__).parents[2] / "configs/demo.toml"
ONE = "servers.count=1 servers.storage=256M workload.connections=1 workload.think=0 run.measure=20s"
STEADY_BUFFER = f"{ONE} workload.kind=memknobs workload.min_size=128M workload.size=128M"
TOO_LARGE = f"{STEADY_BUFFER} servers.storage=96M"
DIRTY = f"{ONE} workload.kind=dirty workload.size=100M workload.think=10ms workload.think_sd=0"
# Each of two servers in turn holds 128M, and real storage has room for one of them. The period
# leaves time to page the memory in, or the turns would overlap.
CYCLES = (
    "servers.count=2 servers.storage=256M workload.kind=cycle workload.size=128M "
    "workload.period=120s workload.duty=0.3 workload.duty_spread=0 run.measure=240s "
    "system.storage=224M system.xstor=0"
)


def test_a_buffer_that_fits_goes_at_the_speed_of_storage(model):
    run = model("none", STEADY_BUFFER, "run.measure=2s")
    assert run["tx_per_s"] == pytest.approx(1e6 / (256 * 4), rel=0.01)
    assert run["disk_reads"] == run["disk_writes"] == 0


def test_a_sweep_through_too_much_swaps_every_page_out_and_in(model):
    run = model("none", TOO_LARGE)
    pages = 256 * run["transactions"]
    assert [run["guest_swap_in"], run["guest_swap_out"]] == pytest.approx([pages] * 2, rel=0.05)
    # 32 reads of 8 pages, and one write of 256.
    assert run["latency_ms"]["p50"] == pytest.approx(32 * 12.8 + 37.6, rel=0.02)


def test_pages_that_are_only_read_go_to_swap_once(model):
    run = model("none", TOO_LARGE, "workload.alike=1 run.measure=300s")
    assert run["guest_swap_in"] > 4 * 128 * 256 > 4 * run["guest_swap_out"]


def test_without_swap_the_program_is_killed(model):
    run = model("none", TOO_LARGE, "servers.swap=0")
    assert run["transactions"] == 0
    assert "not serving" in run["failed_guests"][0]["reason"]


def test_freed_memory_is_paged_out_unless_the_guest_says_so(model):
    plain, hinting, reporting = (model(mode, CYCLES) for mode in ("none", "cmma", "fpr"))
    assert plain["dasd_out"] > 0 == plain["stolen_unused"]
    assert plain["stolen_dead"] > 0.9 * plain["stolen_stable"]
    assert hinting["stolen_unused"] > 0
    assert hinting["stolen_dead"] == hinting["dasd_out"] == 0
    assert reporting["stolen_unused"] == reporting["dasd_out"] == 0
    assert reporting["reported_pages"] == pytest.approx(4 * 128 * 256, rel=0.02)


def test_a_paged_out_cache_is_not_dead(model):
    run = model("none", ONE, "system.storage=64M workload.files=200")
    assert run["stolen_stable"] > 0 == run["stolen_dead"]


def test_touching_reported_memory_costs_a_new_frame(model):
    ample = f"{CYCLES} system.storage=1G"
    kept, reported = (model(mode, ample)["touch_ms_per_mib"] for mode in ("none", "fpr"))
    assert kept["again"] == pytest.approx(256 * (4 + 4) / 1000, rel=0.02)
    assert reported["again"] == pytest.approx(256 * (4 + 4 + 2 + 1.99) / 1000, rel=0.02)
    assert kept["first"] == pytest.approx(reported["again"], rel=0.02)


def test_a_dirty_page_is_written_every_half_minute(model):
    run = model("none", DIRTY, "workload.writes=1 run.measure=300s")
    # It is dirtied again about 1.1 s later. Some neighbours share a write.
    assert run["disk_writes"] == pytest.approx(100 * 300 / 31.1, rel=0.1)


@pytest.mark.parametrize(("expiry", "writes"), [("10s", 100 * 300 / 11.1), ("6h", 0)])
def test_the_expiry_sets_how_often_a_dirty_page_is_written(model, expiry, writes):
    run = model("none", DIRTY, f"workload.writes=1 run.measure=300s workload.dirty_expiry={expiry}")
    assert run["disk_writes"] == pytest.approx(writes, rel=0.15)


def test_the_dirty_limit_holds_a_writer_to_the_disks_speed(model):
    slow = "workload.dirty_limit=0.01 disks.user_volumes=1"
    run = model("none", DIRTY, slow, "workload.writes=1 workload.think=0")
    assert run["tx_per_s"] == pytest.approx(1000 / 37.6, rel=0.05)


def test_only_clean_cache_can_be_discarded(model):
    tight = f"{DIRTY} system.storage=80M system.xstor=0"
    reading, writing = (
        model("cmma", tight, f"workload.writes={n}", "run.measure=300s") for n in (0, 1)
    )
    assert reading["stolen_volatile"] > 10 * reading["stolen_stable"]
    assert writing["dasd_out"] > 10 * reading["dasd_out"]


def test_groups_have_their_own_files_work_and_load():
    overrides = [
        *("run.mode=none", "system.storage=4G", "servers.count=1", "run.measure=60s"),
        *("groups.large.workload.files=3", "groups.large.workload.file_size=4M"),
        *("groups.small.workload.files=5", "groups.small.workload.load=0.5"),
        "groups.knobs.workload.kind=memknobs",
    ]
    run = run_one(load_experiment(DEMO, overrides), "model", None, lambda text: None)
    large, small, knobs = run["groups"]
    assert large["latency_ms"]["p50"] == pytest.approx(4 * 15.65, rel=0.01)
    assert small["latency_ms"]["p50"] == pytest.approx(15.65, rel=0.01)
    assert small["tx_per_s"] == pytest.approx(0.5 * 2 / 0.636, rel=0.05)
    assert knobs["latency_ms"]["p50"] < 4
    # Both web disks, and the programs.
    assert run["mdc_mib"] == 12 + 5 + 6.5


def test_a_command_cannot_be_modelled(cpsim):
    options = "--set=workload.kind=command", "--set=workload.command=date"
    done = cpsim("run", DEMO, "--engine=model", *options)
    assert done.returncode == 2
    assert "--engine live" in done.stderr
