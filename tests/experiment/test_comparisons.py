"""The shipped comparisons, as `make` would start them."""

import shlex
import subprocess

import pytest

from cpsim.cli.sweep import command as sweep_command
from cpsim.config.cases import Case, read_cases
from cpsim.experiment.engines import checked
from cpsim.sweep.jobs import plan
from tests.support import REPOSITORY

FOLDER = REPOSITORY / "configs" / "comparisons"


@pytest.fixture(scope="module")
def sweeps():
    argv = ["make", "--dry-run", "comparisons"]
    script = subprocess.check_output(argv, cwd=REPOSITORY, text=True).replace("\\\n", "")
    lines = [shlex.split(line)[2:] for line in script.splitlines() if "cpsim sweep" in line]
    return [sweep_command.make_context("sweep", words).params for words in lines]


def test_every_file_is_used_and_every_comparison_is_documented(sweeps):
    used = {REPOSITORY / each[key] for each in sweeps for key in ("file", "cases") if each[key]}
    assert used == set(FOLDER.rglob("*.toml"))
    for each in sweeps:
        assert f"make comparison-{each['out'].name}" in (REPOSITORY / each["file"]).read_text()


def test_every_run_can_start(sweeps):
    for each in sweeps:
        listed = each["cases"]
        cases = read_cases(REPOSITORY / listed) if listed else [Case(modes=each["modes"])]
        for job in plan(REPOSITORY / each["file"], (), cases, repeats=1):
            checked(job.experiment)
