"""What the first release stored opens whole.

It wrote all of tests/baselines/released. In folders.tar.xz, `result`, `sweep` and `interrupted` are
modelled measurements of small.toml, and `baseline` is that of `result`. `minidisks` is what
`cpsim up user.direct` made, with each file's name written at its start. `configs` has its examples.
"""

import hashlib
import json
import tarfile

import pytest

from cpsim.config.describe import describe
from cpsim.project import data_directory
from cpsim.results.reading import read_result
from tests.support import REPOSITORY, load_system

RELEASED = REPOSITORY / "tests/baselines/released"
SWEEP = ["small.toml", "--engine=model", "--modes=none,cmma", "--vary=servers.count=1,2"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(RELEASED / "folders.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def holds(opened, stored):
    """Whether every value that was stored is there, at any depth."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.mark.parametrize(
    "name",
    [RELEASED / "live.json", RELEASED / "model.json"]
    + [f"{folder}/result.json" for folder in ("result", "baseline", "sweep", "interrupted")],
    ids=lambda name: str(name).removeprefix(str(RELEASED)),
)
def test_a_result_loses_no_value(invoke, stored, name):
    path = stored / name
    assert holds(json.loads(read_result(path).to_json()), json.loads(path.read_text()))
    assert "| none" in invoke("report", path, "--markdown").stdout
    assert invoke("report", path, "--out", "report").exit_code == 0
    checked = invoke("check", path, "--baseline", path, "--junit", "verdict.xml")
    assert checked.exit_code == (2 if "interrupted" in str(name) else 0), checked.output


def test_its_report_is_replaced_and_its_baseline_still_fits(invoke, stored):
    assert invoke("report", "result").exit_code == 0
    assert invoke("check", "result", "--baseline", "baseline").exit_code == 0


@pytest.mark.parametrize(("folder", "saved"), [("interrupted", 1), ("sweep", 8)])
def test_a_sweep_goes_on_without_mixing_in_the_older_softwares_runs(invoke, stored, folder, saved):
    points = {path: path.read_bytes() for path in stored.glob(f"{folder}/points/*")}
    done = invoke("sweep", *SWEEP, "--jobs=1", "--out", folder)
    assert f"cpsim has changed since {saved} saved runs" in done.stderr
    result = read_result(stored / folder)
    assert len(result.runs) == 4 and not result.aborted
    assert all(path.read_bytes() == contents for path, contents in points.items())


def test_each_guest_finds_its_minidisks(stored):
    directory = stored / "user.direct"
    name = f"user-{hashlib.sha256(bytes(directory)).hexdigest()[:8]}"
    (parent := data_directory() / "minidisks").mkdir(parents=True, exist_ok=True)
    (stored / "minidisks").rename(parent / name)
    for _start in range(2):
        disks = {
            f"{guest.userid}.{disk.device:04X}": disk.path.read_bytes()[:12].decode()
            for guest in load_system(directory)[0].guests
            for disk in guest.disks
        }
        own = {name: name for name in ("LINUX01.0201", "LINUX01.0202", "LINUX02.0201")}
        assert disks == own | {"LINUX02.0301": "LINUX01.0201"}


def test_its_examples_are_understood(stored):
    kinds = {describe(path)["kind"] for path in stored.glob("configs/**/*.*")}
    assert kinds >= {"experiment", "system", "directory", "cases", "vmrm", "parm"}
