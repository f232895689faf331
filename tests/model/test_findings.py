"""The findings of IBM's study, from its file. Like the study, most have no floor."""

import pytest

from cpbase.errors import InputError

COOPERATIVE = ("cmm1", "cmma", "both")
NO_FLOOR = "vmrm.floor=0"


def test_1_without_cooperation_paging_makes_throughput_peak_and_fall(study):
    few, peak, many = (study("none", f"servers.count={n}") for n in (8, 16, 32))
    assert few["tx_per_s"] < peak["tx_per_s"] > many["tx_per_s"]
    assert many["paging_busy"] > 0.9
    assert few["cpu_ms_per_tx"] < peak["cpu_ms_per_tx"] < many["cpu_ms_per_tx"]
    assert many["mdc_mib"] < 150


@pytest.mark.parametrize("mode", ["partition", *COOPERATIVE])
def test_2_think_time_limits_the_others_at_32_servers(study, mode):
    run = study(mode, "servers.count=32", NO_FLOOR)
    assert run["tx_per_s"] == pytest.approx(64 / 0.620, rel=0.06)


def test_2_partitions_do_not_boot_more(study):
    with pytest.raises(InputError, match="each of 33 servers 186M, and Linux needs 192M"):
        study("partition", "servers.count=33")


def test_3_cmma_serves_64_servers_from_the_minidisk_cache(study):
    run = study("cmma")
    assert (run["servers"], run["overcommit"]) == (64, 11)
    assert run["tx_per_s"] == pytest.approx(150.5, rel=0.03)
    assert run["itr"] == pytest.approx(162.5, rel=0.01)
    assert run["mdc_hit_ratio"] > 0.99
    assert run["series"][-1]["mdc_xstor_mib"] > 1000


def test_4_cmm1_needs_its_floor(study):
    cmma, without_floor = study("cmma"), study("cmm1", NO_FLOOR)
    assert without_floor["tx_per_s"] < 0.8 * cmma["tx_per_s"]
    assert without_floor["cpu_ms_per_tx"] > 1.25 * cmma["cpu_ms_per_tx"]
    assert study("cmm1")["tx_per_s"] == pytest.approx(cmma["tx_per_s"], rel=0.03)


def test_5_both_lie_between_with_few_volatile_steals(study):
    cmma, cmm1, both = study("cmma"), study("cmm1", NO_FLOOR), study("both", NO_FLOOR)
    assert 1.05 * cmm1["tx_per_s"] < both["tx_per_s"] < 0.95 * cmma["tx_per_s"]
    assert both["stolen_volatile"] < cmma["stolen_volatile"] / 20


@pytest.mark.parametrize("mode", COOPERATIVE)
def test_6_cooperation_saves_paging_space(study, mode):
    used_mib = study(mode, "servers.count=32", NO_FLOOR)["paging_used_mib"]
    assert used_mib < study("none", "servers.count=32")["paging_used_mib"] / 10
