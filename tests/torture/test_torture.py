"""`cpsim torture` passes on a sound system, and fails on one that loses pages."""

import json
import os

import pytest

from cpsim.build import recipes
from cpsim.build.choices import Choices
from cpsim.config.modes import Mode
from cpsim.torture import disks
from cpsim.torture.mechanisms import unproved
from cpsim.torture.report import Report

# Those that a few seconds reach many times over; docs/testing.md has the rarer ones.
COMMON_PATHS = (
    "read",
    "splice",
    "sendfile",
    "page_fault",
    "user_access",
    "large_folio",
)


def passing_run(cpsim, seconds, *options, reaches):
    """Runs for longer only if a slow host did not get far enough. Every run must pass."""
    for factor in (1, 3, 9):
        done = cpsim("torture", "--seconds", factor * seconds, "--json", *options)
        report = json.loads(done.stdout)
        assert (done.returncode, report["failures"]) == (0, [])
        if reaches(report):
            return report
    pytest.fail(f"even the longest run did not get far enough: {report}")


@pytest.mark.guests
def test_no_byte_is_lost_while_pages_are_discarded_and_paged(cpsim):
    def every_path(report):
        met = all(map(report["discards_met"].get, COMMON_PATHS))
        return (
            met
            and report["discard_faults"]
            and report["disk_checks"]
            and report["operations"]["pinned_mapping"]
        )

    report = passing_run(cpsim, 15, "--seed", 7, reaches=every_path)

    assert report["corruptions"] == report["refused_accesses"] == 0
    for count in ("bytes_verified", "discards", "stolen_stable", "balloon_moves"):
        assert report[count] > 0, count


@pytest.mark.guests
def test_no_byte_is_lost_at_level_7(cpsim):
    report = passing_run(cpsim, 10, "--level", 7, reaches=lambda report: report["disk_checks"])

    for count in ("bytes_verified", "discards", "stolen_stable"):
        assert report[count] > 0, count


@pytest.mark.guests
def test_no_byte_is_lost_while_pages_are_reported_and_ballooned(cpsim):
    done = cpsim("torture", "--mode", "fpr+balloon", "--seconds", 8, "--json")
    report = json.loads(done.stdout)

    assert (done.returncode, report["failures"]) == (0, [])
    for count in ("bytes_verified", "reported_frames_freed", "balloon_frames_freed"):
        assert report[count] > 0, count
    assert report["diag10_pages"] == report["essa_ops"] == 0


@pytest.mark.guests
def test_no_byte_is_lost_while_pages_are_merged_and_copied(cpsim):
    def twin_pages(report):
        return report["operations"]["twin_pages"] > 0

    report = passing_run(cpsim, 8, "--mode", "both+ksm", reaches=twin_pages)

    for count in ("ksm_merges", "cow_breaks", "discards", "stolen_stable"):
        assert report[count] > 0, count


@pytest.mark.long
@pytest.mark.guests
@pytest.mark.parametrize(
    ("mode", "kernel", "seconds"),
    [
        ("both", None, 600),
        ("cmma+fpr+balloon+ksm", None, 600),
        ("both+ksm", "debug", 300),
        ("cmma-unused+cmm1", "no-page-discard", 30),
    ],
)
def test_at_length(cpsim, monkeypatch, mode, kernel, seconds):
    if kernel:
        built = recipes.kernel_variant(Choices.load(), kernel).ensure()
        monkeypatch.setenv("CPSIM_KERNEL", str(built.directory / "kernel"))
    seed = os.environ.get("CPSIM_TEST_SEED", "1")
    done = cpsim("torture", "--mode", mode, "--seconds", seconds, "--seed", seed, timeout=3000)
    print(done.stdout)
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("synced", "damage", "is_lost"),
    [(0, b"", False), (250, b"", False), (1, b"", True), (0, bytes(8), True)],
)
def test_the_host_sees_a_stale_or_lost_block_on_the_disk(tmp_path, synced, damage, is_lost):
    contents = disks.file_contents(disks.READ_ONLY_FILES)
    (tmp_path / "image").write_bytes(damage + contents[len(damage) :])
    places = b"".join(page.to_bytes(4) for page in range(256))
    with (tmp_path / "image").open("rb") as image:
        assert bool(disks.find_lost_data(image, places, bytes([synced]) * 1024)) == is_lost


def test_a_mechanism_that_never_acted_is_named():
    counters = Report(1, None).counters | {"stolen_stable": 1, "reported_pages": 1, "discards": 1}

    assert unproved(Mode.parse("cmma+fpr"), counters) == []
    assert unproved(Mode.parse("ksm"), counters | {"ksm_merges": 1}) == [
        "no merged page was copied"
    ]
    assert unproved(Mode.parse("fpr+balloon"), counters) == [
        "the virtio balloons freed no frame",
        "free page reporting freed no frame",
    ]


@pytest.mark.guests
def test_dropped_stable_pages_are_seen(cpsim):
    done = cpsim("torture", "--seconds", 120, "--inject", "drop-stable", "--json")
    report = json.loads(done.stdout)

    assert done.returncode == 1
    assert report["corruptions"] > 0, report["failures"]


@pytest.mark.parametrize(
    "option",
    [
        ("--seconds", "0"),
        ("--seconds", "soon"),
        ("--seed", "-1"),
        ("--inject", "all"),
        ("--mode", "mom"),
    ],
)
def test_a_bad_option_is_refused_by_name(cpsim, option):
    done = cpsim("torture", *option)

    assert done.returncode == 2
    assert option[0] in done.stderr
