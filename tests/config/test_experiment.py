"""Experiment files, their units and modes."""

import json

import pytest

from cpbase.units import GIB, MIB, parse_size, parse_time
from cpsim.config.describe import describe
from cpsim.config.experiment import Experiment
from cpsim.config.guests.cooperation import in_mode
from cpsim.config.guests.notes import Notes
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode, parse_modes
from cpsim.config.render import render
from tests.support import linux


@pytest.fixture
def load(write):
    return lambda *overrides, text="[run]\n": load_experiment(write(text, "e.toml"), overrides)


def test_the_defaults_are_the_studys(load):
    experiment = load()
    assert (experiment.system.storage, experiment.system.xstor) == (6 * GIB, 2 * GIB)
    assert (experiment.servers.count, experiment.servers.storage) == (64, GIB)
    assert (experiment.workload.files, experiment.workload.think) == (1200, 0.62)
    assert (experiment.vmrm.floor, experiment.disks.paging_volumes) == (64 * MIB, 14)


@pytest.mark.parametrize("text", ["64M", "64m", "64 MB", "64MiB", " 65536k ", "0.0625G"])
def test_spellings_of_a_size(text):
    assert parse_size(text) == 64 * MIB


@pytest.mark.parametrize(
    ("text", "seconds"), [("620ms", 0.62), ("30 S", 30), ("2min", 120), ("100us", 1e-4), ("0", 0)]
)
def test_spellings_of_a_time(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize("value", ["1.5G", "1.5 GB  # real", "“1.5G”", "'1.5g'"])
def test_missing_or_curly_quotes_are_forgiven(load, value):
    assert load(text=f"[system]\nstorage = {value}\n").system.storage == 1536 * MIB


def test_overrides_win_and_the_last_one_counts(load):
    overrides = ("servers.count=3", "Servers.Count = 5", "system.mdc=off", "vmrm.floor=0")
    experiment = load(*overrides, 'run.mode="cmm1"', text="[servers]\ncount = 9\n")
    assert experiment.userids == [f"LINUX0{number}" for number in range(1, 6)]
    assert (experiment.system.mdc, experiment.vmrm.floor) == (False, 0)
    assert experiment.run.mode.balloon == "cmm1"


def test_volumes_scale_with_storage_unless_given(load):
    assert load("system.storage=3G").disks.paging_volumes == 7
    disks = load("system.storage=128M", "disks.user_volumes=7").disks
    assert (disks.paging_volumes, disks.user_volumes) == (2, 7)


def test_partitioning_shares_real_storage(load):
    experiment = load("system.storage=500M", "servers.count=3")
    assert experiment.storage_by_user()["LINUX01"] == GIB
    assert experiment.with_mode(Mode.parse("partition")).storage_by_user()["LINUX01"] == 166 * MIB


def test_the_resolved_and_the_shown_form_read_back(load, write):
    experiment = load("system.storage=1.5G", "run.mode=both", "workload.think=0")
    assert Experiment.model_validate(json.loads(json.dumps(experiment.resolved()))) == experiment
    shown = render({"kind": "experiment", **experiment.resolved()})
    assert describe(write(shown)) == {"kind": "experiment", **experiment.resolved()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[system]\nstorge = 1", "system.storge: unknown key; did you mean system.storage?"),
        ("[system]\nfloor = 1", "system.floor: unknown key; did you mean vmrm.floor?"),
        ("\n[server]\ncount = 1", "server: unknown key; did you mean servers?"),
        ("[vmrm]\nfloor = 64", 'vmrm.floor: 64 has no unit; add B, K, M or G, as in "64M"'),
        ('[system]\nxstor = "1,5G"', "system.xstor: '1,5G' is ambiguous"),
        ('[system]\nxstor = "-1G"', "system.xstor: '-1G' is not a size"),
        ('[system]\nstorage = "1K"', "system.storage: 1K is too small; use at least 16M"),
        ("[servers]\ncount = 0", "servers.count: cannot be 0; use at least 1"),
        ("[servers]\ncount = true", "servers.count: true is not a number"),
        ("[servers]\ncount = 1.5", "servers.count: cannot be 1.5; write a whole number"),
        ("[workload]\nfiles = 2000000", "workload.files: cannot be 2000000; use at most 1000000"),
        ("[workload]\nthink = 620", "workload.think: 620 has no unit"),
        ('[system]\nessa = "soft"', "system.essa: cannot be 'soft'; use 'hardware' or 'simulated'"),
        ('[run]\nmode = "cmm2"', "run.mode: unknown mode 'cmm2'"),
        ("[run]\n[run]", "this key or table is given twice"),
        ('[run]\nmode = "cmma', "not TOML"),
    ],
)
def test_a_fault_names_file_line_key_and_fix(load, refusal, text, message):
    assert f"e.toml:2: {message}" in refusal(load, text=text)


def test_a_fault_in_an_override_names_the_override(load, refusal):
    assert refusal(load, "run.sed=2").startswith("--set run.sed=2: run.sed: unknown key")
    assert "write KEY=VALUE" in refusal(load, "run.seed")


@pytest.mark.parametrize(
    ("name", "cmm1", "parameters"),
    [
        ("none", False, ("cmma=off",)),
        ("partition", False, ("cmma=off",)),
        ("CMM1", True, ("cmma=off",)),
        ("cmma", False, ("cmma=on",)),
        ("both", True, ("cmma=on",)),
        ("cmm1 + cmma-unused", True, ("cmma=on", "page_discard=off")),
    ],
)
def test_what_each_mode_turns_on(name, cmm1, parameters):
    mode = Mode.parse(name)
    guest = in_mode(linux(), mode, Notes())
    assert (mode.balloon == "cmm1", guest.parameters) == (cmm1, parameters)


def test_a_list_of_modes_holds_each_combination_once():
    assert [mode.name for mode in parse_modes("none, both,cmma+cmm1")] == ["none", "both"]


@pytest.mark.parametrize("name", ["none+cmma", "cmma+cmma-unused", "both+cmma-unused"])
def test_contradictory_modes_are_refused(refusal, name):
    assert "contradicts itself" in refusal(Mode.parse, name)


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("run.measure=1ms", "use at least 0.01"),
        ("workload.period=0", "use at least 0.1"),
        ("run.dilation=61", "use at most 60"),
    ],
)
def test_a_limit_is_given_as_a_person_would_write_it(write, refusal, override, advice):
    assert refusal(load_experiment, write("[servers]\ncount = 1"), [override]).endswith(advice)
