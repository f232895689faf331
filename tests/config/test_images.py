"""Disk images that are refused before anything boots, and left as they were."""

import struct

import pytest

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.disk_image import Layer, inspect_image, make_overlay
from cpsim.image.files import clone
from cpsim.system.checks import check_system
from tests.support import plan_of

SYSTEM = "[directory]\nfile = 'user.direct'\n[users.ONE]\nminidisks = { 0201 = 'disk' }\n"
DIRECTORY = "USER ONE NOPASS 128M\n IPL 201\n MDISK 0201 3390 1 10 VOL MR\n"


def bootable(path, size=MIB, partition_end=MIB):
    entry = struct.pack("<8xII", 1, partition_end // 512 - 1)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(((b"zIPL".ljust(446, b"\0") + entry).ljust(510, b"\0") + b"U\xaa").ljust(size))
    return path


def overlay(path, name, kind="raw"):
    with path.open("wb") as file:
        make_overlay(file, MIB, Layer(name, kind))
    return path


def patch(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


@pytest.fixture
def plan(tmp_path):
    def planned(*settings, directory=DIRECTORY):
        (tmp_path / "user.direct").write_text(directory)
        (tmp_path / "system.toml").write_text(SYSTEM)
        return plan_of(tmp_path / "system.toml", None, settings)

    return planned


def on_base(disk):
    return overlay(disk, bootable(disk.with_name("base")))


def cut_tables(disk):
    on_base(disk)
    patch(disk, 3 << 16, struct.pack(">Q", 4 << 16))


def cut_data(disk):
    cut_tables(disk)
    patch(disk, 4 << 16, struct.pack(">Q", 5 << 16).ljust(1 << 16, b"\0") + b"zIPL")


def cut_data_of_an_odd_size(disk):
    cut_data(disk)
    patch(disk, 24, struct.pack(">Q", MIB + 512))
    patch(disk, (5 << 16) + 1000, b"more than the last cluster needs")


def on_text(disk):
    disk.with_name("notes").write_text("secret\n" * 500)
    overlay(disk, disk.with_name("notes"))


def on_link(disk):
    disk.with_name("base").symlink_to(bootable(disk.parent / "other/base"))
    overlay(disk, disk.with_name("base"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda disk: disk.write_bytes(bytes(MIB)), "has no boot record"),
        (lambda disk: disk.write_bytes("IPL1".encode("cp037") * 999), "as a DASD"),
        (lambda disk: disk.write_bytes(b"KDMV".ljust(MIB)), "VMDK"),
        (lambda disk: disk.write_bytes(b"\xfd7zXZ\0".ljust(MIB + 4)), "xz; unpack"),
        (lambda disk: disk.write_bytes(b"QFI\xfb"), "cut short"),
        (lambda disk: bootable(disk, size=MIB // 2), "cut short"),
        (lambda disk: overlay(disk, bootable(disk.with_name("b"), MIB // 2)), "b: .* cut short"),
        (cut_tables, "cut short"),
        (cut_data, "cut short"),
        (cut_data_of_an_odd_size, "cut short"),
        (lambda disk: overlay(disk, disk.with_name("gone")), "gone is missing"),
        (lambda disk: overlay(disk, disk, "qcow2"), "circle"),
        (lambda disk: overlay(disk, bootable(disk.parent / "other/b")), "in another folder"),
        (on_link, "in another folder"),
        (on_text, "does not look like a disk"),
        (lambda disk: patch(on_base(disk), 79, b"\4"), "data in another file"),
        (lambda disk: patch(on_base(disk), 79, b"\2"), "corrupt"),
        (lambda disk: patch(on_base(disk), 35, b"\2"), "encrypted"),
    ],
)
def test_a_bad_image_is_refused_and_unchanged(plan, tmp_path, make, cause):
    make(tmp_path / "disk")
    before = (tmp_path / "disk").read_bytes()
    with pytest.raises(InputError, match=cause):
        plan()
    assert (tmp_path / "disk").read_bytes() == before


def test_a_backing_file_elsewhere_can_be_allowed(plan, tmp_path):
    base = bootable(tmp_path / "other/base")
    clone(base, tmp_path / "disk")
    (guest,) = plan(f"system.backing_files={base.parent}").spec.guests
    assert (guest.ipl.device, guest.disks[0].backing) == (0x201, (Layer(base),))


def test_a_clone_of_a_clone_reads_the_first_base(tmp_path):
    clone(bootable(tmp_path / "base"), tmp_path / "middle")
    clone(tmp_path / "middle", tmp_path / "top")
    image = inspect_image(tmp_path / "top")
    assert [layer.format for layer in image.layers] == ["qcow2", "qcow2", "raw"]
    assert image.head() == (tmp_path / "base").read_bytes()[:2048]


def test_no_guest_may_write_a_backing_file(plan, tmp_path):
    on_base(tmp_path / "disk")
    owner = "USER OWNER NOPASS 128M\n MDISK 0300 3390 20 10 VOL MR\n"
    planned = plan(f"users.OWNER.minidisks.0300={tmp_path}/base", directory=owner + DIRECTORY)
    assert [disk.writable for guest in planned.spec.guests for disk in guest.disks] == [False, True]
    assert any("is the backing file of another disk" in note for note in planned.notes)


def test_no_guest_may_write_the_image_of_a_group(plan, tmp_path):
    bootable(tmp_path / "disk")
    planned = plan(f"servers.image={tmp_path}/disk")
    assert [disk.writable for disk in planned.spec.guests[0].disks] == [False]


def test_an_archive_that_a_guest_wrote_is_still_its_disk(tmp_path):
    (tmp_path / "disk").write_bytes(b"\x1f\x8b\x08".ljust(MIB))
    assert inspect_image(tmp_path / "disk").size_bytes == MIB


def test_a_disk_without_a_boot_record_can_still_go_to_the_built_guest(plan, tmp_path):
    (tmp_path / "disk").write_bytes(bytes(MIB))
    (guest,) = plan("ipl.0201.root=built").spec.guests
    assert (guest.ipl, guest.built_root) == (None, True)


def test_parameters_that_do_not_fit_the_parm_are_never_dropped_in_silence(plan, tmp_path):
    bootable(tmp_path / "disk")
    crowded = plan(f"users.ONE.parameters={'x' * 50}")
    check_system(crowded.spec)
    assert any("no room for console=" in note for note in crowded.notes)
    with pytest.raises(InputError, match="at most 64 characters"):
        check_system(plan(f"users.ONE.parameters={'x' * 60}").spec)


@pytest.mark.parametrize("arguments", [("debian",), ("kit",), ("clone", __file__)])
def test_an_image_command_replaces_no_file(cpsim, tmp_path, arguments):
    out = bootable(tmp_path / "disk")
    done = cpsim("image", *arguments, "--out", out)
    assert (done.returncode, out.stat().st_size) == (2, MIB)
    assert "will not be replaced" in done.stderr
