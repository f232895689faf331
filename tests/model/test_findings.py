"""The findings of IBM's study. Most run on a quarter of its system, with one processor."""

import pytest

QUARTER = (
    "system.storage=1536M system.xstor=512M model.processors=1 workload.files=300 "
    "servers.storage=256M vmrm.interval=10s run.measure=30s"
)
OVERASKING = "vmrm.overask=8"
COOPERATIVE = ("cmm1", "cmma", "both")


@pytest.fixture
def quarter(model):
    return lambda mode, servers, *more: model(mode, QUARTER, f"servers.count={servers}", *more)


def test_1_without_cooperation_paging_makes_throughput_peak_and_fall(model):
    few, peak, many = (model("none", f"servers.count={n}") for n in (8, 16, 24))
    assert few["tx_per_s"] < peak["tx_per_s"] > many["tx_per_s"]
    assert many["paging_busy"] > 0.9
    assert many["cpu_utilization"] < 0.25


@pytest.mark.parametrize("mode", ["partition", *COOPERATIVE])
def test_2_think_time_limits_the_others_at_half_the_servers(quarter, mode):
    assert quarter(mode, 8)["tx_per_s"] == pytest.approx(16 / 0.620, rel=0.08)


def test_3_cmma_serves_64_servers_from_the_minidisk_cache(model):
    run = model("cmma")
    assert run["servers"] == 64
    assert run["tx_per_s"] == pytest.approx(150.5, rel=0.1)
    assert run["itr"] == pytest.approx(162.5, rel=0.01)
    assert run["mdc_hit_ratio"] > 0.99
    assert run["mdc_mib"] >= 1200


def test_4_an_overasking_vmrm_needs_its_floor(quarter):
    cmma = quarter("cmma", 16)["tx_per_s"]
    without_floor = quarter("cmm1", 16, OVERASKING, "vmrm.floor=0")
    assert without_floor["tx_per_s"] < 0.8 * cmma
    assert without_floor["cpu_utilization"] > 0.99
    assert quarter("cmm1", 16, OVERASKING)["tx_per_s"] == pytest.approx(cmma, rel=0.03)


def test_5_both_lie_between_with_few_volatile_steals(quarter):
    cmma = quarter("cmma", 16)
    cmm1, both = (quarter(mode, 16, OVERASKING, "vmrm.floor=0") for mode in ("cmm1", "both"))
    assert cmm1["tx_per_s"] < both["tx_per_s"] <= 1.01 * cmma["tx_per_s"]
    assert both["stolen_volatile"] < cmma["stolen_volatile"] / 20


@pytest.mark.parametrize("mode", COOPERATIVE)
def test_6_cooperation_saves_paging_space(quarter, mode):
    assert quarter(mode, 16)["paging_used_mib"] < quarter("none", 16)["paging_used_mib"] / 5
