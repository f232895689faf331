"""Real KVM, under Hercules."""

import json
import shutil

import pytest

from cpsim.build import s390x
from cpsim.build.cache import Recipe
from cpsim.build.choices import Choices
from cpsim.project import EXAMPLES, PROJECT

pytestmark = [pytest.mark.guests, pytest.mark.long]

SMALL = ["--set", "servers.count=2", "--set", "system.storage=64M", "--set", "workload.files=100"]
BRIEF = ["--set", "run.settle=5s", "--set", "run.measure=5s", "--set", "run.dilation=1"]


@pytest.fixture
def on_the_host(cpsim, tmp_path):
    shutil.copy(EXAMPLES / "demo-kvm.toml", tmp_path)

    def run(*words, out=None, stock=False):
        options = [f"--copy-in={path.name}" for path in tmp_path.iterdir()]
        options += [f"--copy-out={out}"] * bool(out) + ["--stock-kernel"] * stock
        return cpsim("kvm-host", *options, *words, cwd=tmp_path, timeout=3600)

    return run


def only_run(folder):
    (run,) = json.loads((folder / "result.json").read_text())["runs"]
    return run


def test_the_selftest_of_the_hosts_patch(on_the_host):
    done = on_the_host("sh", "-c", "user_paging_test && exit 7")
    assert done.returncode == 7, done.stdout
    assert "pass:22 fail:0" in done.stdout


def test_every_rule_holds(on_the_host):
    done = on_the_host("cpsim", "conformance", "--accelerator", "kvm")
    assert done.returncode == 0, done.stdout
    assert " 0 failed, 0 skipped" in done.stdout


def test_dropped_stable_pages_are_seen(on_the_host, tmp_path):
    torture = "cpsim torture --accelerator kvm --seconds 600 --inject drop-stable --json"
    done = on_the_host("sh", "-c", f"{torture} >report.json", out="report.json")
    assert done.returncode == 1, done.stdout
    assert json.loads((tmp_path / "report.json").read_text())["corruptions"] > 0


def test_a_stock_kernel_refuses_what_it_cannot_do_and_passes_on_iucv(on_the_host):
    script = """
        cpsim doctor
        cpsim compare demo-kvm.toml --modes none,both
        echo "status $?"
        cpsim conformance --accelerator kvm iucv essa-table
    """
    said = " ".join(on_the_host("sh", "-c", script, stock=True).stdout.split())
    assert "modes with cmm1, cpuplugd or cmma need cpsim's patches" in said
    assert "needs ESSA and DIAGNOSE X'10', which this host's KVM does not pass on" in said
    assert "status 2" in said
    assert "PASS cpsim/iucv" in said
    assert "SKIP cpsim/essa-table" in said


def test_a_stock_kernel_pages_and_loses_nothing(on_the_host):
    words = "cpsim", "torture", "--accelerator", "kvm", "--mode", "balloon+fpr", "--seconds", "60"
    done = on_the_host(*words, stock=True)
    assert done.returncode == 0, done.stdout


def test_the_rust_tests_pass_on_s390x(on_the_host, tmp_path):
    def build(job):
        copier = f"--config=target.{s390x.RUST_TARGET}.runner=['cp', '-t', '{job.out}']"
        s390x.cross_cargo(job, choices, "test", "--tests", "--config=profile.test.debug=0", copier)
        return {}

    choices = Choices.load()
    inputs = s390x.binaries(choices), PROJECT / "docs/cp-commands.md"
    tests = Recipe("rust-tests-s390x", "Building the Rust tests for s390x", inputs, build).ensure()
    # Hercules is too slow for every interleaving, and for the cases that merging's properties need.
    programs = [p for p in tests.directory.glob("*-*") if "merging_properties" not in p.name]
    for program in programs:
        shutil.copy(program, tmp_path)
    each = 'PROPTEST_CASES=8 "$test" -q --skip interleavings'
    script = f"for test in ./*-????????????????; do {each} || exit; done"
    done = on_the_host("sh", "-c", script)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("test result: ok") == len(programs) > 10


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
    done = on_the_host("cpsim", *words, "there", out="there")
    assert done.returncode in (0, 3), done.stdout + done.stderr
    cpsim(*words, "here", cwd=tmp_path)
    here, there = (only_run(tmp_path / name) | {"versions": {}} for name in ("here", "there"))
    assert here["transactions"]
    assert there == here
