"""`cpsim ab`: its exit statuses and its files."""

import json
from xml.etree import ElementTree

import pytest

from cpsim.build import ensure_products
from cpsim.project import EXAMPLES

REGRESS = EXAMPLES / "regress.toml"
QUICK = "servers.count=1", "workload.files=8", "run.measure=1", "run.settle=0"


@pytest.fixture
def ab(cpsim, tmp_path):
    def run(*options, engine="model"):
        shared = [f"--set={each}" for each in QUICK if engine == "live"]
        return cpsim(
            "ab", REGRESS, "--engine", engine, "--out", tmp_path / "out", *shared, *options
        )

    return run


def test_equal_sides_pass_with_paired_seeds(ab):
    done = ab("--a", "run.mode=cmma", "--b", "run.mode=cmma", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"]) == (0, "no worse")
    assert [(r["a"]["seed"], r["b"]["seed"]) for r in found["rounds"]] == [(1, 1), (2, 2), (3, 3)]
    assert "could be missed" in found["conclusion"]


def test_wrong_stealing_fails_and_every_file_says_so(ab, tmp_path):
    done = ab("--b", "system.inject=stable-first", "--b", "servers.parameters=x=<b>", "--in-turn")
    assert done.returncode == 1 and "The cost went to the disks" in done.stdout
    out = tmp_path / "out"
    failed = ElementTree.parse(out / "junit.xml").iterfind(".//testcase[failure]")
    assert {"verdict", "Paging per transaction, pages"} <= {case.get("name") for case in failed}
    summary, page = (out / "summary.md").read_text(), (out / "report.html").read_text()
    assert summary.startswith("### cpsim ab: worse") and page.count("<svg") == 5
    assert "<b>" not in summary + page


def test_an_improvement_passes_and_is_named(ab):
    done = ab("--a", "model.machine=z990", "--b", "model.machine=z16")
    assert done.returncode == 0 and "It is better in" in done.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--time-limit", "1ms"], "takes 3 rounds"),
        (
            ["--set", "run.settle=0", "--set", "run.measure=2", "--time-limit", "8s"],
            "cannot be trusted",
        ),
    ],
)
def test_it_never_passes_for_lack_of_evidence(ab, options, cause):
    done = ab(*options)
    assert done.returncode == 125 and cause in done.stdout


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--b", "CPSIM_KERNEL=gone", "there is no file"),
        ("--b", "CPSIM_KERNEL=", "give a path"),
        ("--b", f"CPSIM_KERNEL={REGRESS}", "would have no effect"),
        ("--a", "CPSIM_CACHE=/tmp", "the products are"),
        ("--b", "system.storge=1G", "did you mean system.storage"),
        ("--b", "workload.kind=idle", "no load to compare"),
        ("--threshold", "10", "such as 5%"),
    ],
)
def test_bad_input(ab, option, value, cause):
    done = ab(option, value)
    assert done.returncode == 2 and cause in done.stderr


def test_another_programs_file_is_kept(ab, tmp_path):
    (summary := tmp_path / "out/summary.md").parent.mkdir()
    summary.write_text("Mine")
    assert (ab().returncode, summary.read_text()) == (2, "Mine")


@pytest.mark.guests
def test_a_side_that_cannot_boot_is_skipped(ab, tmp_path):
    (kernel := tmp_path / "kernel").write_bytes(ensure_products().kernel.read_bytes()[:100_000])
    done = ab("--b", f"CPSIM_KERNEL={kernel}", engine="live")
    assert done.returncode == 125 and "B cannot boot" in done.stdout


@pytest.mark.guests
@pytest.mark.parametrize(("side", "status"), [("--b", 1), ("--a", 125)])
def test_an_oops_under_load_is_worse_at_once(ab, side, status):
    oops = "echo '<0>BUG: made up' >/dev/kmsg"
    done = ab(side, f"workload.setup={json.dumps(oops)}", "--json", engine="live")
    found = json.loads(done.stdout)
    assert (done.returncode, found["rounds"]) == (status, [])
    assert "failed under load" in found["conclusion"] and "made up" in found["conclusion"]
