"""The bare-metal tests pass, and the commands that run them can tell when they do not."""

import json
import shutil
from dataclasses import replace

import pytest

from cpsim.conformance import own
from cpsim.conformance.runner import run_trial

pytestmark = pytest.mark.guests


@pytest.fixture
def trials(tmp_path):
    return {trial.names[0]: trial for trial in own.trials(tmp_path)}


def test_every_rule_holds(cpsim):
    done = cpsim("conformance", "--json")
    assert done.returncode == 0, done.stderr
    tests = {test["name"]: test for test in json.loads(done.stdout)["tests"]}
    assert {test["outcome"] for test in tests.values()} == {"pass"}
    # Ten rows by seven operations, each with and without a steal.
    assert len(tests["essa-table"]["checks"]) == 140


def test_every_image_is_in_a_trial(trials):
    run = {guest.kernel.stem for trial in trials.values() for guest in trial.system.guests}
    assert run == {source.stem for source in own.SOURCES.glob("*.c")}


def test_a_cp_that_drops_stable_pages_fails(trials):
    trial = trials["essa-table"]
    (result,) = run_trial(replace(trial, system=replace(trial.system, inject="drop-stable")))
    assert result.outcome == "fail"


def test_an_image_that_does_not_end_fails(trials):
    (result,) = run_trial(replace(trials["essa-table"], timeout_s=0))
    assert result.checks[-1].rule == "the image did not end within 0 s of processor time"


def test_foreign_images_are_reported_one_by_one(cpsim, tmp_path):
    shutil.copy(own.recipe().ensure().directory / "diag10.elf", tmp_path / "good.elf")
    shutil.copy(
        own.recipe().ensure().directory / "no-memassist.elf", tmp_path / "wrong,machine.elf"
    )
    done = cpsim("conformance", "--kvm-unit-tests", tmp_path, "good", "wrong,machine")
    assert done.returncode == 1
    assert "FAIL  kvm-unit-tests/wrong,machine" in done.stdout
    assert "fail: ESSA does not exist" in done.stdout


@pytest.mark.parametrize(("image", "status"), [("diag10", 0), ("no-memassist", 1)])
def test_ipl_shows_the_console_and_passes_on_the_verdict(cpsim, image, status):
    done = cpsim("ipl", own.recipe().ensure().directory / f"{image}.elf", "--storage", "32M")
    assert (done.returncode, "SUMMARY: " in done.stdout) == (status, True), done.stderr


def test_ipl_boots_linux_to_a_shell(cpsim):
    done = cpsim("ipl", "--append", "answer=42", input="cat /proc/cmdline; poweroff\n")
    assert done.returncode == 0, done.stderr
    assert "answer=42" in done.stdout.partition("cat /proc/cmdline")[2]
