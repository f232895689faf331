"""What lies beside a result belongs to it, and the user's own files stay."""

import os

import pytest

from tests.analysis.made_up import live_pair, run
from tests.support import REPOSITORY

TINY = [REPOSITORY / "configs/regress.toml", "--engine=model", "--set=servers.count=1"]
TINY += ["--set=run.measure=2s"]


def names_in(directory):
    return {path.name for path in directory.iterdir() if path.is_file()}


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_a_new_result_takes_the_old_report_and_verdict_away(invoke, save, command):
    out = save("out", *live_pair())
    assert invoke("report", out).exit_code == 0
    assert invoke("check", out, "--baseline", out).exit_code == 0
    assert {"report.html", "junit.xml", "runs.csv", "chart-1-itr.svg"} <= names_in(out)
    assert invoke(command, *TINY, "--out", out).exit_code == 0
    assert names_in(out) == {"result.json"}


def test_the_users_files_of_the_same_names_stay(invoke, tmp_path):
    own = {"report.html", "junit.xml", "summary.csv", "decisions.csv", "chart-2024-sales.svg"}
    for name in own:
        (tmp_path / name).write_text("mine")
    assert invoke("run", *TINY, "--out", tmp_path).exit_code == 0
    assert names_in(tmp_path) == own | {"result.json"}


def test_a_sweep_with_nothing_new_keeps_its_report(invoke, tmp_path):
    invoke("sweep", *TINY, "--out", tmp_path)
    (tmp_path / "report.html").write_text("<title>cpsim report</title>")
    assert invoke("sweep", *TINY, "--out", tmp_path).exit_code == 0
    assert (tmp_path / "report.html").exists()


def test_a_report_replaces_all_of_an_earlier_one(invoke, save, tmp_path):
    out = tmp_path / "report"
    invoke("report", save("with series", *live_pair()), "--out", out)
    (out / "chart-2024-sales.svg").write_text("mine")
    invoke("report", save("without", run()), "--out", out)
    assert not {"series.csv", "chart-1-frames-1.svg"} & names_in(out)
    assert (out / "chart-2024-sales.svg").read_text() == "mine"


def test_junit_goes_into_a_pipe_and_never_over_a_result(invoke, save, tmp_path):
    result, pipe = save("now", *live_pair()), tmp_path / "pipe"
    check = ["check", result, "--baseline", result, "--junit"]
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert invoke(*check, pipe).exit_code == 0
        assert "<testsuites" in reader.read() and pipe.is_fifo()
    done = invoke(*check, result / "result.json")
    assert done.exit_code == 2 and "would replace a result" in done.stderr
