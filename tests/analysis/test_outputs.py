"""What lies beside a result belongs to it, and the user's own files stay."""

import os
import signal
import subprocess
import time

import pytest

from cpsim.experiment import runner
from tests.analysis.made_up import live_pair, run
from tests.support import CPSIM, DEADLINE_S, REPOSITORY, children, eventually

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


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("run", "result.json", '{"schema": 2, "runs": [{"loss": 0.1}]}'),
        ("sweep", "result.json", "[1, 2]"),
        ("compare", "report.html", "<title>Sales</title>"),
        ("compare", "summary.csv", "a,b\n"),
    ],
)
def test_a_foreign_file_is_refused_before_anything_runs(invoke, tmp_path, command, name, text):
    (tmp_path / name).write_text(text)
    done = invoke(command, *TINY, "--out", tmp_path)
    assert (done.exit_code, "tx/s" in done.stderr) == (2, False)
    assert f"{name} is not a file that cpsim wrote" in done.stderr
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(("name", "update"), [("junit.xml", []), ("result.json", ["--update"])])
def test_check_replaces_no_foreign_file(invoke, save, tmp_path, name, update):
    result = save("now", *live_pair())
    folder = tmp_path if update else result
    (folder / name).write_text("mine")
    assert invoke("check", result, "--baseline", folder, *update).exit_code == 2
    assert (folder / name).read_text() == "mine"


def test_a_replaced_result_keeps_its_mode_and_its_link(invoke, save, tmp_path):
    kept = save("kept", run()) / "result.json"
    kept.chmod(0o600)
    (tmp_path / "result.json").symlink_to(kept)
    assert invoke("run", *TINY, "--out", tmp_path).exit_code == 0
    assert '"engine": "model"' in kept.read_text()
    assert kept.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", ["compare", "sweep"])
def test_without_out_each_experiment_has_a_result_among_the_users_data(
    invoke, tmp_path, monkeypatch, command
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    for folder in (tmp_path / "one", tmp_path / "two"):
        folder.mkdir()
        (folder / "same.toml").write_text(TINY[0].read_text())
        assert invoke(command, folder / "same.toml", *TINY[1:], "--modes=none").exit_code == 0
    assert len(list(tmp_path.glob("data/cpsim/results/same-*/result.json"))) == 2


@pytest.mark.parametrize("command", [["compare"], ["sweep", "--fresh", "--jobs=1"]])
def test_an_interruption_leaves_the_finished_result_and_its_report(
    invoke, save, monkeypatch, command
):
    def only_one(*arguments):
        monkeypatch.setattr(runner, "run_one", lambda *_: signal.default_int_handler(0, None))
        return run_one(*arguments)

    out, run_one = save("out", *live_pair()), runner.run_one
    invoke("report", out)
    finished = (out / "result.json").read_text()
    monkeypatch.setattr(runner, "run_one", only_one)
    assert invoke(*command, *TINY, "--modes=none,cmma", "--out", out).exit_code != 0
    assert (out / "result.json").read_text() == finished
    assert {"report.html", "unfinished.json"} <= names_in(out)


@pytest.mark.parametrize("delay_s", [0, 0.02, 0.1])
def test_ctrl_c_as_workers_start_prints_no_traceback(tmp_path, delay_s):
    argv = [*CPSIM, "sweep", *TINY, "--repeats=200", "--jobs=2", "--out", tmp_path]
    with subprocess.Popen(argv, process_group=0, stderr=subprocess.PIPE, text=True) as sweep:
        eventually(lambda: len(children(sweep.pid)) >= 3)
        time.sleep(delay_s)  # Into different stages of a worker's start.
        os.killpg(sweep.pid, signal.SIGINT)
        assert "Traceback" not in sweep.communicate(timeout=DEADLINE_S)[1]
