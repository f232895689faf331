"""`make regress`: the model against the committed baseline."""

import json
import shutil

import pytest

from cpsim.config.loading import load_experiment
from cpsim.results.reading import read_result
from tests.support import REPOSITORY

EXPERIMENT = REPOSITORY / "configs/regress.toml"
BASELINES = REPOSITORY / "tests/baselines"


@pytest.fixture(scope="module")
def measure(invoke, tmp_path_factory):
    def run(*options):
        out = tmp_path_factory.mktemp("result")
        done = invoke("run", EXPERIMENT, "--engine=model", "--mode=cmma", "--out", out, *options)
        assert done.exit_code == 0, done.stderr
        return out

    return run


@pytest.fixture(scope="module")
def baseline(measure):
    return measure()


def test_the_committed_baseline_is_current(invoke, tmp_path):
    runs = json.loads((BASELINES / "model/result.json").read_text())["runs"]
    modes = ",".join(run["mode"] for run in runs)
    invoke("sweep", EXPERIMENT, "--engine=model", "--modes", modes, "--jobs=1", "--out", tmp_path)
    done = invoke("check", tmp_path, "--baseline", BASELINES / "model")
    assert done.exit_code == 0, f"{done.output}If that is intended, run `make regress UPDATE=1`."


def test_the_broken_steal_order_is_caught(invoke, measure, baseline):
    broken = measure("--set", "system.inject=stable-first")
    done = invoke("check", broken, "--baseline", baseline)
    assert done.exit_code == 1
    assert "FAILED  stolen_stable" in done.stdout and "FAILED  xstor_in" in done.stdout
    refused = invoke("check", broken, "--baseline", broken / "new", "--update")
    assert refused.exit_code == 2 and "system.inject" in refused.stderr


def test_one_page_in_one_second_is_caught(invoke, baseline, tmp_path):
    invoke("check", baseline, "--baseline", tmp_path / "reduced", "--update")
    path = shutil.copytree(baseline, tmp_path / "now") / "result.json"
    assert invoke("check", path, "--baseline", tmp_path / "reduced").exit_code == 0
    result = json.loads(path.read_text())
    result["runs"][0]["series"][3]["dasd_in_per_s"] += 1
    path.write_text(json.dumps(result))
    done = invoke("check", path, "--baseline", tmp_path / "reduced")
    assert done.exit_code == 1 and "FAILED  series" in done.stdout


def test_another_seed_is_another_experiment(invoke, measure, baseline):
    done = invoke("check", measure("--set", "run.seed=2"), "--baseline", baseline)
    assert done.exit_code == 2 and "run.seed is 2, and 1 in the baseline" in done.stderr


def test_the_committed_baseline_fits_the_experiment():
    path = BASELINES / "model/result.json"
    assert "/" not in path.read_text().replace("pages/s", "") and path.stat().st_size < 32_000
    experiment = load_experiment(EXPERIMENT)
    for run in read_result(path).runs:
        assert (run.engine, run.config) == ("model", experiment.with_mode(run.config.run.mode))
