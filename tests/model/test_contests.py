"""The shipped experiments that tell the modes apart, and the parts of the study's machine."""

import pytest

from cpbase.errors import InputError
from cpsim.config.loading import load_experiment
from tests.support import REPOSITORY, run_one

SMALL = "servers.count=2 servers.storage=256M workload.files=20 run.measure=20s"
UNHURRIED = f"{SMALL} workload.think=0 workload.think_sd=0"


def shipped(name, *overrides):
    experiment = load_experiment(REPOSITORY / f"configs/{name}.toml", overrides)
    return run_one(experiment, "model", None, lambda text: None)


def test_the_floor_protects_the_guests_of_the_safety_net():
    floored, free = (shipped("safety-net", f"vmrm.floor={floor}") for floor in ("64M", "0"))
    assert free["min_guest_mib"] < floored["min_guest_mib"] == 64
    assert free["cpu_ms_per_tx"] > 1.2 * floored["cpu_ms_per_tx"]


def test_the_contest_is_won_by_the_mode_that_does_not_page():
    cmm1, cmma, both = (shipped("contest", f"run.mode={m}") for m in ("cmm1", "cmma", "both"))
    assert both["tx_per_s"] > 1.2 * max(cmm1["tx_per_s"], cmma["tx_per_s"])
    assert both["paging_busy"] < 0.1 < min(cmm1["paging_busy"], cmma["paging_busy"])


@pytest.mark.parametrize("changes", ["", "workload.files=400 servers.storage=64M"])
def test_essas_are_a_live_guests_519_a_request_and_3_for_each_page_read(model, changes):
    run = model("cmma", SMALL, changes)
    pages_read = run["mdc_hits"] + run["mdc_misses"]
    assert bool(pages_read) == bool(changes)
    assert run["essa_ops"] == pytest.approx(519 * run["transactions"] + 3 * pages_read, rel=0.02)


def test_one_client_guest_limits_the_rate_without_changing_the_total_cost(model):
    alone, served = (model("none", UNHURRIED, f"model.clients={count}") for count in (0, 1))
    assert alone["tx_per_s"] == pytest.approx(2 / 0.015651, rel=0.01)
    assert served["tx_per_s"] == pytest.approx(1 / (0.015651 * 2 / 3), rel=0.01)
    assert served["itr"] == pytest.approx(alone["itr"], rel=0.01)
    assert [guest["userid"] for guest in served["guests"]] == ["LINUX01", "LINUX02"]


def test_sles_10_is_refused_too_little_storage(study):
    with pytest.raises(InputError, match=r"LINUX01, LINUX02: .* needs 192M to boot"):
        study("cmma", SMALL, "servers.storage=128M")
