"""What VMRM tells MOM and the user, on modelled guests."""

import json
from dataclasses import replace

import pytest

from cpbase.units import PAGES_PER_MIB as MIB
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode
from cpsim.spec import ModelSpec
from tests.support import REPOSITORY, plan_of, run_one
from vmrm.alarms import Alarms
from vmrm.balloon import Balloon
from vmrm.mom.fields import guest_row
from vmrm.real_size import with_real_sizes

AMPLE = "system.storage=1G servers.count=1 servers.storage=256M workload.min_size=80M"
PIN = '(with Guests g (g.Control "balloon_target" g.balloon_min))'
FLAP = """(with Guests g (g.Control "balloon_target"
    (if (> g.mem_unused 30000) g.balloon_min g.balloon_max)))"""


@pytest.fixture
def measure(tmp_path):
    def run(mode, policy, *changes):
        (tmp_path / "my.policy").write_text(policy)
        keys = [*AMPLE.split(), f"run.mode={mode}", f"vmrm.policy={tmp_path}/my.policy", *changes]
        experiment = load_experiment(REPOSITORY / "configs/comparisons/memknobs.toml", keys)
        return run_one(experiment, "model", None, print)

    return run


@pytest.mark.parametrize(
    ("mode", "policy", "changes", "warning"),
    [
        ("mom", PIN, (), "a guest starved by its balloon: LINUX01"),
        ("mom", FLAP, ("vmrm.interval=5s",), "a policy that oscillates"),
        ("ksm", PIN, (), "a merge scanner that never ran"),
        ("cmm1", PIN, ("vmrm.floor=1G",), "vmrm.floor of 1024 MiB is not below the size"),
        ("mom", "(defvar balloonEnabled 0)", (), "shrinks nobody"),
    ],
)
def test_a_warning_names_what_went_wrong(measure, mode, policy, changes, warning):
    assert warning in "\n".join(measure(mode, policy, *changes)["warnings"])


def test_a_balloon_that_does_no_harm_gets_no_warning_and_its_target_each_interval(measure):
    run = measure("mom", PIN, "vmrm.floor=160M")
    actions = [decision["guests"][0]["action"] for decision in run["vmrm_decisions"]]
    assert run["warnings"] == [] and actions[0] == "shrink" and set(actions[1:]) == {"resend"}


def guest(swapped=0, **fields):
    counts = {"swap_in": swapped, "swap_out": 0, "major_faults": 0, "minor_faults": 0}
    sizes = {"total_pages": 240 * MIB, "free_pages": 0, "available_pages": 0, "cache_pages": 0}
    counters = "ballooned_pages guest_swap_in mdc_misses dasd_in first_touches cow_breaks xstor_in"
    return {
        "userid": "A",
        "resets": 1,
        "cpus": 1,
        "storage_pages": 256 * MIB,
        "resident_pages": 7,
        "shared_pages": 0,
        "balloon": {"target_pages": 100 * MIB, "actual_pages": 100 * MIB},
        "stats": {"age_s": 0, "refaults": 0, **counts, **sizes},
        "counters": dict.fromkeys(counters.split(), 0),
    } | fields


def test_a_guest_that_gives_nothing_back_ignores_vmrm():
    def at(time_s):
        return {"time_s": time_s, "storage": {"frames": 9, "free_frames": 0}, "users": [guest()]}

    alarms, told = Alarms(at(0), 64 * MIB), Balloon(1, kind="virtio").decide(guest(), 100, "")
    assert alarms.after(at(1), [told]) == {}
    assert "a guest that ignores VMRM: A" in alarms.after(at(31), [told])["ignored"]


@pytest.mark.parametrize(("interface", "swap_in"), [("libvirt", 1200), ("vdsm", 80)])
def test_mom_gets_the_units_of_its_interface(interface, swap_in):
    row = guest_row(guest(100), guest(300), 10, Balloon(1, kind="virtio"), 0, interface)
    assert (row["swap_in"], row["mem_available"], row["rss"]) == (swap_in, 140 * 1024, 7)


def test_statistics_show_a_guest_that_uses_less_than_its_storage():
    users = [guest(), guest(storage_pages=1024 * MIB)]
    sizes = [user["storage_pages"] for user in with_real_sizes({"users": users}, {})["users"]]
    assert sizes == [256 * MIB, 240 * MIB]


def test_the_floor_holds_against_mem_and_a_refused_command_is_a_warning(boot, tmp_path):
    (path := tmp_path / "user.direct").write_text(
        "USER A PW 384M\nIPL 201 PARM mem=160M\n"
        "COMMAND SET RESERVED USER &USERID 1M\nCOMMAND SET RESERVED NOBODY 1M\n"
    )
    (policy := tmp_path / "pin.policy").write_text(PIN)
    spec = plan_of(path, Mode.parse("cmm1+mom"), [f"vmrm.policy={policy}"]).spec
    system = boot(replace(spec, model=ModelSpec(lockstep=True)))
    sample = system.sample(at_s=40)
    decision = json.loads(system.logs.decisions.read_text().splitlines()[0])
    assert decision["guests"][0]["target_pages"] == (160 - 64) * MIB
    assert sample["users"][0]["reserved_pages"] == MIB
    assert ["COMMAND SET RESERVED NOBODY" in text for text in sample["warnings"]] == [True]


def test_policy_eval_does_not_both_give_a_target_and_deny_it(cpsim, tmp_path):
    (tmp_path / "p").write_text(
        '(with Guests g (g.Control "balloon_target" 5)) (with Guests g (+ 1 g.swap_total))'
    )
    (tmp_path / "s").write_text('{"guests": [{"name": "a"}]}')
    done = cpsim("policy", "eval", tmp_path / "p", "--sample", tmp_path / "s")
    assert "balloon_target = 5" in done.stdout and "a pass was left out" in done.stderr
