"""The model engine as its users meet it."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cpsim.config.loading import load_experiment
from cpsim.experiment.clients import client_plans
from cpsim.experiment.validation import compare, render
from cpsim.results.figures import label_of
from tests.support import result_of, spec_of
from vmrm.control import ControlClient, ControlError

DEMO = Path(__file__).parents[2] / "configs/demo.toml"


def demo_spec(*overrides):
    return spec_of(load_experiment(DEMO, overrides), "model")


def test_a_seed_gives_one_result_and_needs_no_live_products(cpsim, no_live_products):
    def run(seed):
        options = ["--engine=model", "--mode=both", "--json", f"--set=run.seed={seed}"]
        # VMRM and the measuring command then wake at the same virtual times.
        done = cpsim("run", DEMO, *options, "--set=vmrm.interval=1s", env=no_live_products)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with ThreadPoolExecutor() as pool:
        first, again, other = pool.map(run, (1, 1, 2))
    assert first == again
    first, other = (json.loads(text)["runs"][0] for text in (first, other))
    assert first["shrink_messages"] > 0
    assert first["series"] != other["series"]


def test_the_clock_stands_until_the_first_client_waits(boot):
    system = boot(demo_spec())
    before_s = system.sample()["time_s"]
    with ControlClient(system.directory.control_socket, 0.3) as other, pytest.raises(ControlError):
        other.sample(at_s=before_s + 1)
    assert system.sample()["time_s"] == before_s
    assert system.sample(at_s=3600)["time_s"] == 3600


def test_the_clock_waits_for_vmrm(boot):
    system = boot(demo_spec("run.mode=cmm1"))
    vmrm = system.user("VMRMSVM")["pid"]
    os.kill(vmrm, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        try:
            sample = pool.submit(system.sample, at_s=31)
            with pytest.raises(TimeoutError):
                sample.result(0.3)
        finally:
            os.kill(vmrm, signal.SIGCONT)
    decisions = map(json.loads, system.logs.decisions.read_text().splitlines())
    assert [decision["time_s"] for decision in decisions] == list(range(3, 31, 3))


def test_commands_act_on_a_guest_under_load(boot):
    system = boot(demo_spec())
    (plan,) = client_plans(load_experiment(DEMO), "load")
    system.control.workload("start", **plan)

    def after(*commands, issuer=None):
        assert [system.command(text, issuer).rc for text in commands] == [0] * len(commands)
        system.sample(at_s=system.sample()["time_s"] + 20)
        return system.user("LINUX01", census=True), system.control.workload("take")["tallies"][0]

    user, tally = after("SMSG LINUX01 CMM SHRINK 0x8000", issuer="VMRMSVM")
    assert user["census"]["released"] == 0x8000
    user, tally = after("SMSG LINUX01 CMM SHRINK 0")
    assert user["census"]["released"] == 0x8000, "only VMRMSVM is obeyed"
    user, tally = after("SET MEMASSIST OFF ALL", "FOR LINUX01 CMD IPL")
    assert user["census"]["released"] == user["census"]["volatile_resident"] == 0
    assert tally["latencies_ms"]
    user, tally = after("FORCE LINUX01")
    assert tally["failing"]
    user, tally = after("XAUTOLOG LINUX01")
    assert not tally["failing"]
    sample = system.sample()
    held = sum(user["resident_pages"] for user in sample["users"]) + sample["mdc"]["storage_pages"]
    assert held + sample["storage"]["free_frames"] == sample["storage"]["frames"]


def test_up_cp_and_down(cpsim, no_live_products):
    def run(*arguments):
        return cpsim(arguments[0], "--system=modelled", *arguments[1:], env=no_live_products)

    assert run("up", DEMO, "--engine=model", "--mode=both").returncode == 0
    names = run("cp", "QUERY NAMES").stdout
    assert "LINUX06" in names
    assert "VMRMSVM" in names
    for refused in (run("exec", "LINUX01", "--", "true"), run("console", "LINUX01")):
        assert refused.returncode == 2
        assert "modelled guest" in refused.stderr
    assert "is down" in run("down").stdout


def test_a_system_too_large_to_model_is_refused(cpsim):
    done = cpsim(
        "run", DEMO, "--engine=model", "--set=servers.count=999", "--set=servers.storage=1T"
    )
    assert done.returncode == 2
    assert "Lower servers.count" in done.stderr


def test_validation_shows_what_disagrees(model):
    run = model("cmma", "servers.count=1 system.storage=64M workload.files=200 run.measure=20s")
    live = run | {"tx_per_s": run["tx_per_s"] / 1.1, "stolen_volatile": 2 * run["stolen_volatile"]}
    figures = compare("cmma", *result_of(live, run).runs)
    assert {label_of(each.figure): round(each.disagreement, 2) for each in figures} == {
        "Transactions/s": 0.1,
        "Stolen volatile, pages/s": -0.5,
        "Minidisk cache hits": 0,
        "ESSAs per transaction": -0.09,
    }
    assert "* -50%" in render(figures)
    assert "3 of 4 figures agree" in render(figures)
