"""A parallel sweep and its workers end together, whatever each is doing."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import DEADLINE_S, eventually, is_alive


@contextmanager
def staged(folder, *runs):
    argv = [sys.executable, Path(__file__).with_name("staged_sweep.py"), *runs]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=folder, process_group=0, **pipes) as sweep:
        try:
            yield sweep
        finally:
            with suppress(ProcessLookupError):
                os.killpg(sweep.pid, signal.SIGKILL)


def test_each_run_is_made_once_and_the_workers_end_quietly(tmp_path):
    with staged(tmp_path, *"abcde") as sweep:
        output, errors = sweep.communicate(timeout=DEADLINE_S)
    assert (sweep.returncode, errors) == (0, "")
    assert sorted(output.splitlines()) == ["a A", "b B", "c C", "d D", "e E"]


@pytest.mark.parametrize("moment", ["reporting", "failing-clean-up"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["sigint", "sigkill"])
def test_a_worker_ends_with_the_sweep(tmp_path, moment, ending):
    held = tmp_path / "held"
    with staged(tmp_path, moment) as sweep:
        eventually(lambda: held.exists() and held.read_text())
        sweep.send_signal(ending)
        assert sweep.wait(DEADLINE_S) == -ending
        eventually(lambda: not is_alive(int(held.read_text())))


@pytest.mark.parametrize(
    ("run", "words"),
    [("killed", ["a worker was killed"]), ("bug", ["LookupError: a bug", "in attempt"])],
)
def test_a_workers_failure_ends_the_sweep_and_is_explained(tmp_path, run, words):
    with staged(tmp_path, run, "a") as sweep:
        errors = sweep.communicate(timeout=DEADLINE_S)[1]
    assert sweep.returncode == 1
    assert all(each in errors for each in words), errors
