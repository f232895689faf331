"""The commands of docs/teaching.md, and its answers to the exercises."""

import json
import re
import shlex

import pytest

from tests.lesson.example import PLAN
from tests.support import REPOSITORY

SCRIPT = "".join(re.findall(r"```sh\n(.*?)```", PLAN, re.DOTALL)).replace("\\\n", "")
COMMANDS = [shlex.split(line)[1:] for line in SCRIPT.splitlines() if line.strip()]
EXERCISES = [command for command in COMMANDS if command[0] == "lesson"]
OUTCOMES = re.findall(r"^\| \d \| ([a-c]) \|", PLAN, re.MULTILINE)


@pytest.mark.parametrize(("command", "outcome"), list(zip(EXERCISES, OUTCOMES, strict=True)))
def test_an_exercise_has_the_outcome_that_the_teacher_is_told(cpsim, command, outcome):
    done = cpsim(*command)
    assert done.returncode == 0, done.stderr
    assert f"The outcome is {outcome})" in done.stdout


def test_the_other_commands(cpsim, tmp_path):
    (tmp_path / "configs").symlink_to(REPOSITORY / "configs")
    # The lab has tests of its own.
    for command in (each for each in COMMANDS if each[0] not in ("lesson", "lab")):
        done = cpsim(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "results/class/report.html").is_file()
    runs = json.loads((tmp_path / "results/class-sweep/result.json").read_text())["runs"]
    rate = {(run["mode"], run["servers"]): run["tx_per_s"] for run in runs}
    assert rate["none", 2] == pytest.approx(rate["cmma", 2], rel=0.05)
    assert rate["none", 5] < 0.7 * rate["cmm1", 5]
    assert rate["cmm1", 8] < rate["cmma", 8] == pytest.approx(1.6 * rate["cmma", 5], rel=0.1)
