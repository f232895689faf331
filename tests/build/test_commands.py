"""`cpsim setup`, `cpsim doctor`, and what all commands share."""

import json

import pytest

from cpsim import __version__
from cpsim.cli import COMMANDS


def test_version_and_help_name_every_command(cpsim):
    assert cpsim("--version").stdout == f"cpsim {__version__}\n"
    listed = cpsim("--help").stdout.partition("Commands:\n")[2]
    assert [line.split()[0] for line in listed.splitlines()] == sorted(COMMANDS)
    assert cpsim("nonsense").returncode == 2


def test_a_second_setup_builds_nothing(cpsim):
    assert cpsim("setup", timeout=None).returncode == 0
    again = cpsim("setup")
    assert (again.returncode, again.stderr) == (0, "")
    assert "qemu" in again.stdout


@pytest.mark.parametrize(
    ("option", "value"),
    [("--mirror", "not a url"), ("--qemu-source", "missing.tar.xz"), ("--kernel-source", __file__)],
)
def test_a_bad_option_is_refused_and_not_remembered(cpsim, cache, option, value):
    done = cpsim("setup", option, value)
    assert done.returncode == 2
    assert f"{option}: {value}" in done.stderr
    assert not cache.exists()


def findings(done):
    return {finding["subject"]: finding for finding in json.loads(done.stdout)["findings"]}


def test_doctor_says_what_is_not_built_and_changes_nothing(cpsim, cache):
    done = cpsim("doctor", "--json")
    assert done.returncode == 0
    assert "cpsim setup" in findings(done)["qemu"]["detail"]
    assert not cache.exists()


def test_doctor_fails_on_problems_and_names_their_fixes(cpsim, cache, monkeypatch):
    cache.write_text("a file in its place")
    monkeypatch.setenv("CPSIM_KERNEL", str(cache / "kernel"))
    done = cpsim("doctor", "--json")
    assert done.returncode == 1
    assert "set CPSIM_CACHE" in findings(done)["cache"]["detail"]
    assert "CPSIM_KERNEL" in findings(done)["kernel"]["detail"]
