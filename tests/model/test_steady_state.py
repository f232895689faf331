"""A run that is trusted gives the rate at which its system stays."""

import os

import pytest

from cpsim.config.loading import load_experiment
from tests.model.random_systems import draw
from tests.support import REPOSITORY, agreement, run_one

CONFIGS = REPOSITORY / "configs"
# The idle guests write their files back long after priming, which saturates the paging volumes.
BUSY_BESIDE_IDLE = """
[system]
storage = "640M"
xstor = "0"
paging = "8G"
[disks]
io_time = "2ms"
[groups.busy]
count = 2
storage = "384M"
workload = { kind = "memknobs", size = "250M", min_size = "250M", think = "100ms" }
[groups.idle]
count = 6
storage = "256M"
workload = { kind = "dirty", size = "150M", load = 0 }
[run]
mode = "none"
measure = "20s"
"""


def run(path, *overrides):
    return run_one(load_experiment(path, overrides), "model", None, print)


@pytest.fixture
def busy_beside_idle(tmp_path):
    (tmp_path / "lpar.toml").write_text(BUSY_BESIDE_IDLE)
    return tmp_path / "lpar.toml"


def test_recovery_from_priming_is_not_taken_for_the_steady_state(busy_beside_idle):
    recovered = run(busy_beside_idle)
    assert recovered["trusted"] and recovered["tx_per_s"] == pytest.approx(4 / 0.1, rel=0.1)


def test_the_users_limit_holds_and_the_run_says_so(busy_beside_idle):
    hurried = run(busy_beside_idle, "run.settle=3s")
    assert hurried["settle_seconds"] <= 4.2 and not hurried["trusted"]
    assert "raise run.settle" in hurried["doubts"][0]


def test_priming_does_not_steer_vmrm(busy_beside_idle):
    managed = run(busy_beside_idle, "run.mode=cmm1", "vmrm.interval=2s")
    assert managed["trusted"] and managed["min_guest_mib"] == 256


def test_vmrm_helps_with_priming_that_would_fill_paging_space():
    tight = run(CONFIGS / "demo.toml", "run.mode=cmm1", "system.paging=600M", "vmrm.interval=200ms")
    assert tight["trusted"] and tight["min_guest_mib"] == 64


def test_a_steady_run_still_waits_for_as_long_as_it_is_told_to():
    eager, patient = (
        run(CONFIGS / "demo.toml", "servers.count=1", f"run.wait={wait}") for wait in (0, 300)
    )
    assert eager["settle_seconds"] < 300 <= patient["settle_seconds"] < 330


def test_a_cache_that_nobody_reads_does_not_hold_none_back():
    cached, uncached = (
        run(CONFIGS / "demo.toml", "run.mode=none", f"system.mdc={on}") for on in ("on", "off")
    )
    assert cached["mdc_mib"] == 0
    assert cached["tx_per_s"] == pytest.approx(uncached["tx_per_s"], rel=0.1)


def test_thrashing_does_not_give_the_best_itr():
    none, cmma = (run(CONFIGS / "classroom.toml", f"run.mode={mode}") for mode in ("none", "cmma"))
    assert none["paging_busy"] > 0.9 and none["itr"] < cmma["itr"]


def test_a_guest_that_is_slow_from_paging_is_not_called_hung():
    slow = run(
        CONFIGS / "classroom.toml", "run.mode=none", "servers.count=8", "workload.timeout=3s"
    )
    assert slow["timeouts"] and slow["failed_guests"] == []


def test_a_rate_that_creeps_up_under_paging_is_waited_for(tmp_path):
    """It serves 42 a second for five minutes, with every level at rest, and 55 after 25."""
    (tmp_path / "creeping.toml").write_text(draw(88019))
    assert run(tmp_path / "creeping.toml")["tx_per_s"] == pytest.approx(54.6, rel=0.1)


def test_so_is_a_rate_that_wanders_while_guests_swap(tmp_path):
    """CP pages nothing. It serves 8.9 a second in the sixth minute, and 7.7 in the long run."""
    (tmp_path / "swapping.toml").write_text(draw(810156595))
    assert run(tmp_path / "swapping.toml")["tx_per_s"] == pytest.approx(7.73, rel=0.1)


def test_so_is_a_rate_that_creeps_down_while_many_clients_queue_for_paging():
    """It serves 70 a second in the sixth minute, and 46.5 after an hour."""
    databases = run(CONFIGS / "large-memory.toml", "run.mode=none")
    assert databases["tx_per_s"] == pytest.approx(46.5, rel=0.1)


@pytest.mark.long
def test_random_systems_agree_with_runs_twenty_times_as_long(tmp_path):
    first, ratios = int(os.environ.get("CPSIM_TEST_SEED", "1")), []
    for seed in range(first, first + 20):
        (path := tmp_path / f"{seed}.toml").write_text(draw(seed))
        ratios += filter(None, [agreement(path, 120, 20)])
    assert len(ratios) >= 18 and ratios == pytest.approx([1] * len(ratios), abs=0.1)
