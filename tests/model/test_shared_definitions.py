"""What Rust and Python each define for themselves must agree."""

import re
from dataclasses import fields
from typing import get_args, get_type_hints, is_typeddict

import pytest

from cpbase import sample
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.config.workload import KINDS
from cpsim.experiment.clients import client_plans
from cpsim.experiment.testbed import Tally
from cpsim.system import temporary_disks
from tests.support import REPOSITORY, spec_of

CLIENTS = (REPOSITORY / "cp-sim/control/src/clients.rs").read_text()


def rust_fields(name):
    body = re.search(rf"\b{name}(?: \{{([^}}]*)\}}|,)", CLIENTS.partition("use serde")[2])[1] or ""
    return set(re.findall(r"^\s*(?:pub )?(\w+):", body, re.MULTILINE))


def checked_types(value, hint):
    """Yields each of the sample's types that `value` has an instance of."""
    if is_typeddict(hint) and value is not None:
        hints = get_type_hints(hint)
        assert value.keys() == hints.keys(), hint.__name__
        yield hint
        for key, inner in hints.items():
            yield from checked_types(value[key], inner)
    elif hint in (int, float, bool, str) and value is not None:
        assert type(value) is hint
    for inner in get_args(hint):
        for each in value if isinstance(value, list) else [value]:
            yield from checked_types(each, inner)


def test_a_sample_has_exactly_the_fields_that_python_names(boot):
    experiment = load_experiment(REPOSITORY / "configs/regress.toml", ["run.mode=cmma+fpr"])
    system = boot(spec_of(experiment, "model"))
    for command in ("SMSG LINUX01 HELLO", "FORCE LINUX02 IMMEDIATE"):
        assert system.command(command).rc == 0
    found = set(checked_types(system.sample(at_s=10, census=True), sample.Sample))
    assert found == set(filter(is_typeddict, vars(sample).values()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_plan_has_the_fields_that_the_clients_read(kind):
    workload = {"kind": kind, "command": "true", "load": 0.5, "anonymous": "16M"}
    (plan,) = client_plans(Experiment.model_validate({"workload": workload}), "load")
    work = plan["work"]
    assert plan.keys() == rust_fields("struct ClientPlan") - {"site"}
    assert plan["load"].keys() == rust_fields("struct Load")
    assert work.keys() - {"kind"} == rust_fields(work["kind"].title())
    assert "data" not in work or work["data"].keys() == rust_fields("struct Chunks")


def test_a_tally_has_the_fields_that_the_clients_write():
    assert {each.name for each in fields(Tally)} - {"files_read"} == rust_fields("struct Tally")


def test_a_copy_locks_the_bytes_of_an_image_that_cp_locks():
    source = (REPOSITORY / "cp-sim/host/src/disk/locks.rs").read_text()
    byte = {name: int(value) for name, value in re.findall(r"const (\w+): i64 = (\d+);", source)}
    assert byte["USES"] + byte["WRITING"] == temporary_disks.QEMU_WRITES
    assert byte["DENIES"] + byte["WRITING"] == temporary_disks.QEMU_BARS_WRITERS
