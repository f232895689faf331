"""Cases whose outcome can be worked out by hand."""

import pytest

AMPLE = "servers.count=8 workload.files=20 run.measure=6s"
SATURATED = f"{AMPLE} workload.think=0"
ONE_SERVER = "servers.count=1 workload.connections=1 workload.think=0 run.measure=30s"
Z990 = "model.machine=z990 system.essa=simulated"


@pytest.mark.parametrize(
    ("mode", "machine", "microseconds"),
    [("none", "", 15651), ("cmma", "", 15921), ("none", Z990, 24283), ("cmma", Z990, 26349)],
)
def test_processor_time_is_the_studys(model, mode, machine, microseconds):
    run = model(mode, SATURATED, machine)
    assert run["cpu_utilization"] > 0.99
    assert run["itr"] == pytest.approx(4e6 / microseconds, rel=0.004)


def test_think_time_limits_an_idle_system(model):
    run = model("none", AMPLE, "run.measure=60s")
    assert run["tx_per_s"] == pytest.approx(16 / (0.620 + 0.016), rel=0.02)
    assert run["latency_ms"]["p50"] == pytest.approx(15.7, abs=0.1)


def test_a_guest_uses_no_more_processors_than_it_has_cpus(model):
    busy = f"{SATURATED} servers.count=1 workload.connections=4"
    cores = [model("none", busy, f"servers.cpus={cpus}")["cpu_cores"] for cpus in (1, 3)]
    assert cores == pytest.approx([1, 3], abs=0.02)


def test_page_cache_holds_what_the_footprint_leaves(model):
    # 256 MiB, less 16.7 of kernel and Apache, 4 of descriptors, 2.5 free and 1.25 of programs.
    run = model("none", ONE_SERVER, "servers.storage=256M workload.files=462 run.measure=60s")
    assert run["disk_reads"] / run["transactions"] == pytest.approx(0.5, abs=0.03)
    assert run["mdc_hit_ratio"] == 1


def test_a_read_without_the_cache_waits_for_the_disk(model):
    run = model("none", ONE_SERVER, "servers.storage=64M workload.files=400 system.mdc=false")
    assert run["latency_ms"]["p50"] == pytest.approx(12 + 25.6 + 15.7, abs=0.2)


def test_a_page_fault_stops_the_guest_for_each_block(model):
    tight = "system.storage=32M system.xstor=0 workload.files=300 disks.paging_volumes=64"
    run = model("none", ONE_SERVER, tight)
    assert run["latency_ms"]["p50"] == pytest.approx(256 / 8 * 12.8, rel=0.25)


def test_discarded_pages_are_read_again_and_never_paged(model):
    run = model("cmma", ONE_SERVER, "system.storage=64M workload.files=200")
    assert run["stolen_volatile"] == pytest.approx(256 * run["disk_reads"], rel=0.01)
    assert run["discards_found"] == pytest.approx(run["disk_reads"], rel=0.01)
    assert run["stolen_volatile"] > 0 == run["stolen_stable"] == run["paging_used_mib"]


def test_unused_hints_alone_leave_the_page_cache_to_be_paged(model):
    run = model("cmma-unused", ONE_SERVER, "system.storage=64M workload.files=200")
    assert run["stolen_stable"] > 0 == run["stolen_volatile"]


def test_eager_discards_reach_program_text(model):
    assert model("cmma", AMPLE, "system.discard=eager run.settle=5s")["discard_faults"] > 0
    assert model("cmma", AMPLE)["discard_faults"] == 0


def test_balloon_stops_at_the_floor_or_when_nothing_is_left(model):
    squeezed = f"{ONE_SERVER} system.storage=32M workload.files=200 vmrm.interval=2s"
    assert model("cmm1", squeezed)["min_guest_mib"] == 64
    # The footprint of a 1G guest is 37.7 MiB, and the driver gives 1 MiB back.
    assert model("cmm1", squeezed, "vmrm.floor=0")["min_guest_mib"] == pytest.approx(38.7, abs=1.1)


@pytest.mark.parametrize("size", ["1B", "5M"])
def test_time_follows_the_size_of_the_files(model, size):
    run = model("cmma", AMPLE, f"workload.file_size={size} servers.storage=64M workload.files=4")
    pages = {"1B": 1, "5M": 1280}[size]
    assert run["cpu_ms_per_tx"] == pytest.approx(15.921 * pages / 256, rel=0.05, abs=0.05)


def test_slow_requests_time_out(model):
    run = model("none", AMPLE, "workload.timeout=10ms")
    assert run["whole_run"]["timeouts"] > 0 == run["whole_run"]["transactions"]
    assert run["problems"] == ["no request succeeded in the measured interval"]


def test_cp_stops_a_guest_when_paging_space_is_full(model):
    run = model("none", ONE_SERVER, "system.storage=64M system.xstor=0 system.paging=16M")
    assert "paging space is full" in run["failed_guests"][0]["reason"]
