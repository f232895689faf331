"""Each policy in a closed loop with CP, on modelled guests."""

import json

import pytest

from cpbase.units import PAGES_PER_MIB as MIB
from cpsim.config.loading import load_experiment
from tests.support import REPOSITORY, run_one, spec_of

COMPARISONS = REPOSITORY / "configs/comparisons"
SHRINK_TO = '(with Guests g (g.Control "balloon_target" (* {} 1024)))'


def experiment(name, mode, *changes):
    return load_experiment(COMPARISONS / f"{name}.toml", [f"run.mode={mode}", *changes])


def measure(name, mode, *changes):
    run = run_one(experiment(name, mode, *changes), "model", None, lambda text: None)
    assert run["problems"] == []
    return run


def entries(run, userid):
    return [g for each in run["vmrm_decisions"] for g in each["guests"] if g["userid"] == userid]


def test_groups_may_have_different_balloons_and_both_stop_at_the_floor():
    groups = "groups.a.mode=cmm1", "groups.b.mode=balloon", "servers.count=2", "vmrm.floor=80M"
    run = measure("apache", "none", *groups)
    for userid, kind in (("LINUX01", "cmm1"), ("LINUX04", "virtio")):
        last = entries(run, userid)[-1]
        assert (last["balloon"], last["size_pages"]) == (kind, 80 * MIB)
        assert last["actual_pages"] == last["target_pages"] > 0


@pytest.mark.parametrize("mode", ["mom", "cmm1+mom"])
def test_an_edited_policy_takes_over_only_once_it_is_good(boot, tmp_path, mode):
    policy = tmp_path / "my.policy"
    policy.write_text(SHRINK_TO.format(100))
    system = boot(spec_of(experiment("apache", mode, f"vmrm.policy={policy}"), "model"))

    def after_saving(text):
        policy.write_text(text)
        system.sample(at_s=system.sample()["time_s"] + 3)
        decision = json.loads(system.logs.decisions.read_text().splitlines()[-1])
        guest = decision["guests"][0]
        assert guest["actual_pages"] >= guest["target_pages"]
        return guest["size_pages"] // MIB, guest["reason"].split()[0], decision["error"]

    assert after_saving(SHRINK_TO.format(100)) == (100, "my.policy:1", None)
    size, place, error = after_saving("\n(with Guests")
    assert (size, place) == (100, "my.policy:1") and "my.policy:2: this ( is never" in error
    size, place, error = after_saving(SHRINK_TO.format(70) + "\n\n(misspelt)")
    assert (size, place) == (100, "my.policy:1") and "my.policy:3: there is no function" in error
    assert after_saving("\n" + SHRINK_TO.format(1)) == (64, "my.policy:2", None)


def test_a_fault_in_the_policy_is_a_warning_of_the_run(tmp_path):
    (tmp_path / "p").write_text("(/ 1 0)")
    run = measure("cycle", "mom", f"vmrm.policy={tmp_path / 'p'}")
    assert any("p:1: division by zero" in warning for warning in run["warnings"])


@pytest.mark.parametrize(
    ("mode", "policy", "tuner"),
    [("ksm", "0", "ksmtuned"), ("ksm+mom", "0", "ksmtuned"), ("ksm+mom", None, "20-ksm.policy")],
)
def test_who_tunes_the_scanner(tmp_path, mode, policy, tuner):
    changes = []
    if policy:
        (tmp_path / "p").write_text(policy)
        changes.append(f"vmrm.policy={tmp_path / 'p'}")
    run = measure("memknobs", mode, *changes)
    changed = [each["ksm"] for each in run["vmrm_decisions"] if each["ksm"]["changed"]]
    assert changed and all(k["reason"].startswith(tuner) and not k["refused"] for k in changed)
    assert run["ksm"]["pages_sharing"] > 0


def test_the_scanner_can_be_stopped_before_measuring():
    run = measure("apache", "ksm", "ksm.stop_after_scans=3", "ksm.pages_to_scan=1000")
    assert (run["ksm"]["run"], run["ksm_merges"]) == (0, 0)
    assert run["ksm"]["full_scans"] >= 3 and run["ksm"]["pages_sharing"] > 0


@pytest.mark.parametrize("name", ["apache", "memknobs", "dirty"])
def test_guarded_keeps_up_with_the_best_other_policy(name):
    best = max(measure(name, mode)["tx_per_s"] for mode in ("balloon", "mom"))
    assert measure(name, "guarded")["tx_per_s"] > 0.97 * best


def test_guarded_hands_out_the_frames_that_cold_pages_have_left():
    run = measure("dirty", "guarded")
    storage = experiment("dirty", "guarded").system.storage >> 20
    assert run["vmrm_decisions"][-1]["budget_pages"] > storage * MIB
    assert run["series"][-1]["free_mib"] < 0.1 * storage
    assert run["dasd_out"] < MIB


def test_guarded_takes_what_a_cycle_has_freed_and_makes_nobody_swap():
    run = measure("cycle", "guarded")
    assert run["balloon_frames_freed"] > 0 == run["guest_swap_out"]
    others = (measure("cycle", mode)["touch_ms_per_mib"]["again"] for mode in ("balloon", "mom"))
    assert 0.97 * run["touch_ms_per_mib"]["again"] < min(others)


def test_guarded_follows_a_moving_load_and_undoes_the_shrink_that_hurts():
    run = measure("moving", "guarded")
    assert run["tx_per_s"] > max(measure("moving", m)["tx_per_s"] for m in ("balloon", "mom"))
    guests = (guest for userid in ("LINUX01", "LINUX02") for guest in entries(run, userid))
    reasons = [guest["reason"] for guest in guests if guest["action"] == "grow"]
    assert any("a shrink hurt and is undone" in reason for reason in reasons)


def test_guarded_caps_the_guest_that_has_no_balloon():
    run = measure("apache", "guarded", "groups.a.count=2", "groups.b.count=1", "groups.b.mode=none")
    assert [entries(run, userid)[-1]["cap_pages"] for userid in ("LINUX01", "LINUX02")] == [
        None
    ] * 2
    last = entries(run, "LINUX03")[-1]
    assert "no balloon driver" in last["reason"] and not last["refused"]
    assert run["guests"][2]["resident_mib"] < 1.1 * last["cap_pages"] / MIB
