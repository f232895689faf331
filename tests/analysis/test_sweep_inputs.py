"""What a sweep checks before it starts, and when it trusts a saved run. No guest boots."""

import json

import pytest

from cpbase.errors import RunError
from cpsim.config.cases import Case
from cpsim.experiment import engines, runner
from cpsim.sweep import driver
from cpsim.sweep.jobs import plan
from tests.analysis import made_up
from tests.support import REPOSITORY

EXPERIMENT = REPOSITORY / "configs/regress.toml"
COMMAND = ["--set=workload.kind=command", "--set=workload.command=./job"]
HOST = {"cpu_busy": 0.1, "peak_memory_mib": 1, "wall_seconds": 1}


class Runs:
    """Stands in for both engines."""

    def __init__(self):
        self.engines = []
        self.during = lambda engine: None

    def __call__(self, plan, logs, progress):
        experiment, engine = plan.experiment, plan.engine
        self.engines.append(engine)
        self.during(engine)
        whole_run = {"errors": 0, "bad_bodies": 0}
        return made_up.typed(
            engine=engine, config=experiment.resolved(), host=HOST, whole_run=whole_run
        )


@pytest.fixture
def runs(monkeypatch, tmp_path):
    monkeypatch.setenv("CPSIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(runner, "run_one", Runs())
    monkeypatch.setattr(engines, "check_system", lambda spec: None)
    monkeypatch.setattr(driver, "software_mark", lambda engine: "")
    return runner.run_one


@pytest.mark.parametrize(
    ("options", "message"),
    [(COMMAND, "needs real guests"), (["--set=workload.setup=true;"], "workload.setup is a")],
)
def test_what_the_model_cannot_run_is_refused_first(invoke, runs, options, message):
    done = invoke("sweep", EXPERIMENT, "--with-model", *options)
    assert done.exit_code == 2 and message in done.stderr and "--with-model" in done.stderr
    assert runs.engines == []


def test_live_runs_outlast_a_failure_of_the_model(invoke, runs, tmp_path):
    def fail(engine):
        if engine == "model":
            raise RunError("out of memory")

    runs.during = fail
    done = invoke("sweep", EXPERIMENT, "--with-model")
    assert done.exit_code == 1 and "on the model, cmma: out of memory" in done.stderr
    runs.during = lambda engine: None
    assert invoke("sweep", EXPERIMENT, "--with-model").exit_code == 0
    assert runs.engines == ["live", "model", "model"]
    assert not list(tmp_path.rglob("points"))


@pytest.mark.parametrize("key", ["workload.setup", "groups.a.workload.setup"])
def test_the_model_refuses_a_setup_script_and_names_the_way_out(invoke, runs, key):
    run = ["run", EXPERIMENT, "--engine=model", f"--set={key}=swapoff -a"]
    done = invoke(*run)
    assert done.exit_code == 2 and f"--set {key}=" in done.stderr
    assert invoke("sweep", *run[1:], f"--set={key}=").exit_code == 0


@pytest.mark.parametrize(
    ("key", "named", "texts"),
    [
        ("workload.directory", "", ("echo 1", "echo 2")),
        ("vmrm.policy", "", ("(defvar a 1)", "(defvar a 2)")),
        ("ksm.conf", "a.policy", ("KSM_NPAGES_MIN=64", "KSM_NPAGES_MIN=65")),
    ],
)
def test_changed_files_are_measured_again(invoke, runs, tmp_path, key, named, texts):
    file = tmp_path / "job/a.policy"
    file.parent.mkdir()
    # The result may lie in the folder that is copied.
    out = file.parent / "out"

    def measures(text):
        file.write_text(text)
        runs.engines.clear()
        setting = f"--set={key}={file.parent / named}"
        assert invoke("sweep", EXPERIMENT, *COMMAND, setting, "--out", out).exit_code == 0
        return bool(runs.engines)

    runs.during = lambda engine: file.write_text(texts[1])
    assert measures(texts[0])
    (warning,) = json.loads((out / "result.json").read_text())["runs"][0]["warnings"]
    assert warning == f"{file.parent / named} changed during the sweep"
    runs.during = lambda engine: None
    assert [measures(texts[n]) for n in (0, 0, 1, 1)] == [True, False, True, False]


@pytest.mark.parametrize(
    ("key", "listed", "values"),
    [
        ("load", "[1, 0.5],[1],0.2", [(1, 0.5), (1,), (0.2,)]),
        ("setup", "\"cut -d, -f1\", 'a,b'", ["cut -d, -f1", "a,b"]),
        ("files", "1, 2,,3,", [1, 2, 3]),
    ],
)
def test_a_varied_value_may_hold_commas(key, listed, values):
    jobs = plan(EXPERIMENT, [], [Case(vary=(f"workload.{key}={listed}",))], 1)
    assert [getattr(job.experiment.workload, key) for job in jobs] == values


def test_a_table_cannot_be_varied(invoke, runs):
    done = invoke("sweep", EXPERIMENT, "--vary=groups.a={count=1},{count=2}")
    assert done.exit_code == 2 and "this is a table" in done.stderr and runs.engines == []
