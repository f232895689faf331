"""A minidisk without an image keeps its contents for as long as it keeps its place."""

import hashlib

import pytest

from tests.support import load_system

FIRST, SECOND = "3390 1 1 VOL1 MR", "3390 2 1 VOL1 MR"


@pytest.fixture
def disks(write):
    """`disks(statements...)` starts from that directory, and gives each disk's file."""

    def load(*statements, name="user.direct"):
        spec, _ = load_system(write("\n".join(statements), name))
        return {(g.userid, disk.device): disk.path for g in spec.guests for disk in g.disks}

    return load


@pytest.fixture
def stored(tmp_path):
    """`stored(name, text)` makes a minidisk named for its owner and device number."""
    digest = hashlib.sha256(bytes(tmp_path / "user.direct")).hexdigest()[:8]
    folder = tmp_path / "data/cpsim/minidisks" / f"user-{digest}"
    folder.mkdir(parents=True)
    return lambda name, text: (folder / name).write_text(text) and folder / name


def label(path, text=None):
    with path.open("r+") as file:
        return file.write(text) if text else file.read(8).rstrip("\0")


def test_contents_follow_the_extent_and_not_the_device_number(disks):
    label(disks("USER A PW 1G", f"MDISK 201 {FIRST}")["A", 0x201], "old")
    now = disks("USER A PW 1G", f"MDISK 202 {FIRST}", f"MDISK 201 {SECOND}")
    assert [label(now["A", device]) for device in (0x201, 0x202)] == ["", "old"]


def test_two_statements_for_one_extent_are_one_disk(disks):
    now = disks("USER A PW 1G", f"MDISK 201 {FIRST}", "USER B PW 1G", f"MDISK 300 {FIRST}")
    assert now["A", 0x201] == now["B", 0x300]


def test_a_directory_file_that_moves_keeps_its_disks_and_a_copy_does_not(disks, tmp_path):
    entry = "USER A PW 1G", f"MDISK 201 {FIRST}"
    label(disks(*entry)["A", 0x201], "kept")
    assert label(disks(*entry, name="copy.direct")["A", 0x201]) == ""
    (tmp_path / "user.direct").unlink()
    assert label(disks("USER B PW 1G", f"MDISK 201 {FIRST}", name="other")["B", 0x201]) == ""
    assert label(disks(*entry, name="moved.direct")["A", 0x201]) == "kept"
    assert label(disks(*entry)["A", 0x201]) == "kept"


def test_a_file_named_for_its_owner_opens_and_then_follows_its_extent(disks, stored):
    file = stored("A.0201.img", "stored")
    assert disks("USER A PW 1G", f"MDISK 201 {FIRST}")["A", 0x201] == file
    for newcomer in (SECOND, "3390 AUTOG 1 POOL MR"):
        now = disks("USER A PW 1G", f"MDISK 202 {FIRST}", f"MDISK 201 {newcomer}")
        assert [label(now["A", device]) for device in (0x201, 0x202)] == ["", "stored"]


@pytest.mark.parametrize("labels", [["A", "B"], ["", "B"]])
def test_such_files_on_one_extent_stay_their_owners(disks, stored, labels):
    for userid in filter(None, labels):
        stored(f"{userid}.0201.img", userid)
    for _ in range(2):
        now = disks("USER A PW 1G", f"MDISK 201 {FIRST}", "USER B PW 1G", f"MDISK 201 {FIRST}")
        assert [label(now[userid, 0x201]) for userid in "AB"] == labels


def test_a_v_disk_has_no_file_and_leaves_one_of_its_name_alone(disks, stored):
    file = stored("A.0300.img", "swap")
    assert not disks("USER A PW 1G", "MDISK 300 FB-512 V-DISK 2048 WV")["A", 0x300].exists()
    assert file.read_text() == "swap"
