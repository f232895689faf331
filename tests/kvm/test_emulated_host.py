"""Real KVM, under Hercules."""

import json
import shutil

import pytest

from cpsim.project import EXAMPLES

pytestmark = [pytest.mark.guests, pytest.mark.long]

SMALL = ["--set", "servers.count=2", "--set", "system.storage=64M", "--set", "workload.files=100"]
BRIEF = ["--set", "run.settle=5s", "--set", "run.measure=5s", "--set", "run.dilation=1"]


@pytest.fixture
def on_the_host(cpsim, tmp_path):
    shutil.copy(EXAMPLES / "demo-kvm.toml", tmp_path)

    def run(*words, out=None):
        options = ["--copy-in", "demo-kvm.toml", *(["--copy-out", out] if out else [])]
        return cpsim("kvm-host", *options, *words, cwd=tmp_path, timeout=3600)

    return run


def only_run(folder):
    (run,) = json.loads((folder / "result.json").read_text())["runs"]
    return run


def test_the_selftest_of_the_hosts_patch(on_the_host):
    done = on_the_host("sh", "-c", "user_paging_test && exit 7")
    assert done.returncode == 7, done.stdout
    assert "pass:18 fail:0" in done.stdout


def test_apache_serves_right_bodies(on_the_host, tmp_path):
    words = "cpsim", "run", "demo-kvm.toml", "--mode", "both", *SMALL, *BRIEF, "--out", "out"
    done = on_the_host(*words, out="out")
    assert done.returncode in (0, 3), done.stdout  # So brief a run may not have settled.
    run = only_run(tmp_path / "out")
    assert (run["accelerator"], run["host"]["emulated"]) == ("kvm", True)
    assert run["transactions"] and run["essa_ops"]
    assert (run["whole_run"]["bad_bodies"], run["problems"]) == (0, [])


def test_a_modelled_result_is_the_same_on_s390x(on_the_host, cpsim, tmp_path):
    words = "run", "demo-kvm.toml", "--engine", "model", "--mode", "both", *SMALL, *BRIEF, "--out"
    on_the_host("cpsim", *words, "there", out="there")
    cpsim(*words, "here", cwd=tmp_path)
    here, there = (only_run(tmp_path / name) | {"versions": {}} for name in ("here", "there"))
    assert here["transactions"]
    assert there == here
