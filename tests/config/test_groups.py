"""Workloads and groups of servers in an experiment file."""

import json

import pytest

from cpbase.units import MIB
from cpsim.config.describe import describe
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode
from cpsim.config.render import render
from cpsim.experiment.engines import checked

GROUPS = """
[system]
storage = "600M"
[servers]
count = 2
storage = "256M"
[workload]
think = "10ms"
[groups.web]
count = 3
[groups.DB]
storage = "128M"
mode = "cmm1"
workload.kind = "dirty"
workload.load = ["100%", 0.25]
[groups.batch]
count = 1
swap = "0"
mode = "none"
workload = { kind = "command", command = 'echo "a\\b"' }
"""


@pytest.fixture
def load(write):
    return lambda *overrides, text=GROUPS: load_experiment(write(text, "e.toml"), overrides)


def test_a_group_inherits_what_it_leaves_out(load):
    groups = load("workload.think=5ms", "groups.db.workload.writes=90%").server_groups()
    web, db, batch = groups
    assert [group.userids for group in groups] == [
        ["LINUX01", "LINUX02", "LINUX03"],
        ["LINUX04", "LINUX05"],
        ["LINUX06"],
    ]
    sizes = [(g.table.storage // MIB, g.swap_of(g.userids[0]) // MIB) for g in groups]
    assert sizes == [(256, 0), (128, 128), (256, 0)]
    assert {group.workload.think for group in groups} == {0.005}
    assert (web.workload.writes, db.workload.writes, db.workload.load) == (0.5, 0.9, (1, 0.25))
    assert batch.workload.command == 'echo "a\\b"'


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("cmma", ["cmma", "cmm1", "none"]),
        ("guarded+ksm", ["guarded+ksm", "cmm1+guarded+ksm", "ksm"]),
        ("partition+fpr", ["partition+fpr", "cmm1+partition", "partition"]),
    ],
)
def test_a_group_keeps_its_own_mode(load, run, expected):
    groups = load().with_mode(Mode.parse(run)).server_groups()
    assert [group.mode for group in groups] == [Mode.parse(name) for name in expected]


def test_partitioning_counts_the_servers_of_all_groups(load):
    assert set(load("run.mode=partition").storage_by_user().values()) == {100 * MIB}


def test_groups_read_back_from_a_result_and_from_config_show(load, write):
    experiment = load()
    stored = Experiment.model_validate(json.loads(json.dumps(experiment.resolved())))
    assert stored.server_groups() == experiment.server_groups()
    assert len({stored, experiment, load("groups.web.count=4")}) == 2
    shown = render({"kind": "experiment", **experiment.resolved()})
    assert describe(write(shown)) == {"kind": "experiment", **experiment.resolved()}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("groups.db.mode=ksm", "groups.db.mode: ksm applies to the whole system"),
        ("groups.db.cont=1", "groups.db.cont: unknown key; did you mean groups.db.count?"),
        ("groups.db.kind=cycle", "did you mean groups.db.workload.kind?"),
        ("groups.db.workload.step=64.1M", "groups.db.workload.step: 67213721B is too large"),
        ("groups.db.workload.size=4K", "groups.db.workload.step: 1M is more than the size, 4K"),
        ("groups.db.workload.load=[1,2]", "groups.db.workload.load: cannot be 2; use at most 1"),
        ("groups.db.workload.load=[]", "groups.db.workload.load: it is empty"),
        ('workload.setup="a\\u0000"', "workload.setup: it holds a NUL character"),
        (f"workload.setup={'x' * 5000}", "workload.setup: it is longer than 4096 characters"),
        ("groups.web.workload.kind=command", 'workload.command: kind "command" needs one'),
        ("groups.web.count=999", "groups: they have 1002 servers, and the limit is 999"),
        ('groups."a b".count=1', "name a group with at most 32 letters"),
        ("workload.command=true", "workload.command: cannot be True; write text in quotes"),
        ("workload.command=date", 'Apache would not run it; add kind = "command"'),
        ("workload.duty=half", "workload.duty: 'half' is not a share"),
        ("workload.duty=nan", "workload.duty: cannot be nan"),
        ("workload.kind=mysql", "workload.kind: cannot be 'mysql'; use one of apache, memknobs"),
    ],
    ids=lambda text: text[:40],
)
def test_a_fault_names_the_key(load, refusal, override, message):
    assert message in refusal(load, override)


def test_a_missing_directory_is_refused_before_anything_boots(load, refusal):
    experiment = load("groups.batch.workload.directory=nowhere", "system.paging=16M")
    assert "nowhere: No such file or directory" in refusal(checked, experiment)
