"""Who gets which disk at logon, and what becomes of an image that others can reach."""

import fcntl
import os
import struct
from contextlib import contextmanager

import pytest

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.spec import DiskSpec
from tests.support import disk_node, eventually, linux, small_system, sparse_image

pytestmark = pytest.mark.guests

DISK = disk_node(0x201)
# The other user's mode, the mode that is asked for, and what is granted.
GRANTS = [
    ("MR", "R", None),
    ("MR", "RR", "read"),
    ("MR", "W", None),
    ("MR", "WR", "read"),
    ("MR", "M", None),
    ("MR", "MR", "read"),
    ("MR", "MW", "write"),
    ("MR", "SR", None),
    ("RR", "R", "read"),
    ("RR", "W", None),
    ("RR", "WR", "read"),
    ("RR", "M", "write"),
    ("RR", "ER", None),
    ("SR", "R", "read"),
    ("SR", "MR", "read"),
    ("SR", "MW", None),
    ("WE", "RR", None),
    ("WE", "MR", None),
]


def access(system, userid, device):
    script = f"cat /sys/bus/ccw/devices/0.0.{device:04x}/virtio*/block/*/ro 2>/dev/null || true"
    return {"": None, "1": "read", "0": "write"}[system.shell(userid, script).strip()]


def log_on(system, userid):
    system.log_on(userid)
    system.wait_ready(userid)


def with_image(image, userid="LINUX01", writable=True, **fields):
    return linux(userid, disks=(DiskSpec(0x201, image, writable=writable),), **fields)


def test_link_modes_are_settled_at_each_logon(site):
    devices = range(0x200, 0x200 + len(GRANTS))
    owner = [f"MDISK {d:X} 3390 {d} 1 V {g[0]}" for d, g in zip(devices, GRANTS, strict=True)]
    other = [f"LINK OWNER {d:X} {d:X} {g[1]}" for d, g in zip(devices, GRANTS, strict=True)]
    system = site("\n".join(["USER OWNER PW 64M", *owner, "USER OTHER PW 64M", *other]))
    assert [access(system, "OTHER", device) for device in devices] == [g[2] for g in GRANTS]
    assert "OTHER: 0200 is not linked, because OWNER has a write link" in str(system.sample())

    for userid in ("OWNER", "OTHER"):
        system.command(f"FORCE {userid} IMMEDIATE")
    log_on(system, "OTHER")
    assert [access(system, "OTHER", device) for device in (0x200, 0x202)] == ["read", "write"]


def test_overlapping_extents_of_one_file_have_one_writer_whatever_its_names(site, tmp_path):
    os.link(sparse_image(tmp_path / "one", 20), tmp_path / "two")
    system = site(
        "USER A PW 64M\nMDISK 201 3390 0 10 ONE MR\nUSER B PW 64M\nMDISK 201 3390 9 10 TWO MR\n"
        "MDISK 202 3390 20 1 TWO MR",
        *(f"volumes.{name}={tmp_path / name}" for name in ("one", "two")),
    )
    assert [access(system, "B", device) for device in (0x201, 0x202)] == ["read", "write"]


@contextmanager
def held_as_by_qemu(image, *lock_bytes):
    with image.open("rb") as file:
        for byte in lock_bytes:
            lock = struct.pack("hhqqi", fcntl.F_RDLCK, os.SEEK_SET, byte, 1, 0)
            fcntl.fcntl(file, fcntl.F_OFD_SETLK, lock)
        yield


def test_an_image_is_locked_at_logon_against_other_systems_and_qemu(boot, tmp_path):
    image = sparse_image(tmp_path / "image", 1)
    guests = (
        with_image(image, "WRITER", autolog=False),
        with_image(image, "READER", False, autolog=False),
    )
    first, second = (boot(small_system(*guests)) for _ in range(2))
    sparse_image(tmp_path / "restored", 1).replace(image)

    with held_as_by_qemu(image, 100, 101, 201):
        assert "open for writing by another" in first.command("XAUTOLOG READER").text
    with held_as_by_qemu(image, 100, 201):
        assert "in use by another" in first.command("XAUTOLOG WRITER").text
    first.log_on("READER")
    first.log_on("WRITER")
    assert "open for writing by another" in second.command("XAUTOLOG READER").text
    with pytest.raises(InputError, match="another system"):
        boot(small_system(with_image(image)))
    first.command("FORCE WRITER IMMEDIATE")
    # A read that is under way keeps the lock until it ends.
    eventually(lambda: second.command("XAUTOLOG READER").rc == 0)
    assert "in use by another" in second.command("XAUTOLOG WRITER").text


def test_an_image_that_was_cut_short_stays_unreadable(boot, tmp_path):
    image = sparse_image(tmp_path / "image", 8)
    system = boot(small_system(with_image(image)))
    os.truncate(image, MIB)
    for operands in (f"if=/dev/zero of={DISK} seek=7 oflag=direct", f"if={DISK} skip=4"):
        assert system.execute("LINUX01", ["dd", "bs=1M", "count=1", *operands.split()]).status
    assert image.stat().st_size == MIB


def test_writes_off_a_page_boundary_cost_no_sync(boot, tmp_path, odd_host):
    image, syncs = sparse_image(tmp_path / "image", 2), tmp_path / "image.syncs"
    system = boot(small_system(linux(disks=(DiskSpec(0x201, image, 512, MIB, writable=True),))))
    syncs.touch()
    system.shell("LINUX01", f"yes | dd of={DISK} bs=4k count=50 iflag=fullblock oflag=direct")
    assert syncs.read_text() == ""
    assert image.read_bytes().rstrip(b"\0") == bytes(512) + b"y\n" * (50 * 2048)
    system.shell("LINUX01", f"dd if=/dev/zero of={DISK} count=1 conv=fsync")
    assert syncs.read_text()


def test_an_ipl_does_not_clear_the_bytes_of_writes_that_are_under_way(boot, tmp_path):
    image, writers, block = tmp_path / "image", 16, b"y\n" * (MIB // 2)
    image.write_bytes(block * writers * 8)
    system = boot(small_system(with_image(image)))
    rewrite = f"dd if={DISK} of={DISK} bs=1M count=8 iflag=direct oflag=direct conv=fsync"
    start = f"(while {rewrite} skip=$at seek=$at; do :; done) >/dev/null 2>&1 &"

    def writes():
        return system.sample()["counters"]["disk_writes"]

    for _ in range(3):
        before, resets = writes(), system.user("LINUX01")["resets"]
        system.shell("LINUX01", f"for at in $(seq 0 8 {writers * 8 - 1}); do {start} done")
        eventually(lambda before=before: writes() > before + 10 * writers)
        system.issue("FOR LINUX01 CMD IPL")
        eventually(lambda resets=resets: system.user("LINUX01")["resets"] > resets)
        system.wait_ready("LINUX01")
        assert image.read_bytes().count(0) == 0


def test_v_disks_and_t_disks_are_blank_at_logon_and_a_v_disk_is_paged(site):
    def checksums():
        script = "dd if={} bs=1M iflag=direct | md5sum"
        return [system.shell("A", script.format(disk_node(device))) for device in (0x300, 0x301)]

    system = site(
        "USER A PW 64M\nMDISK 300 FB-512 V-DISK 81920 WV\nMDISK 301 FB-512 T-DISK 81920",
        "system.xstor=0",
    )
    blank, free = checksums(), system.sample()["storage"]["free_frames"]
    for device in (0x300, 0x301):
        system.shell("A", f"dd if=/dev/vda of={disk_node(device)} bs=1M count=40 oflag=direct")
    system.command("SET MDCACHE SYSTEM OFF")
    assert free - system.sample()["storage"]["free_frames"] > 20 * 256
    system.command("CPSIM STORAGE 24M")
    eventually(lambda: system.sample()["storage"]["paging_used"] > system.user("A")["dasd_pages"])
    on_v_disk, on_t_disk = checksums()
    assert on_v_disk == on_t_disk != blank[0]

    system.command("FORCE A IMMEDIATE")
    eventually(lambda: (storage := system.sample()["storage"])["free_frames"] == storage["frames"])
    system.command("CPSIM STORAGE 256M")
    log_on(system, "A")
    assert checksums() == blank


def test_an_images_tracks_leave_with_its_last_user(boot):
    system = boot(small_system())
    assert system.sample()["mdc"]["storage_pages"] > 0
    system.command("FORCE LINUX01 IMMEDIATE")
    eventually(lambda: system.sample()["mdc"]["storage_pages"] == 0)


def test_many_scattered_disks_are_named_in_order(boot, tmp_path):
    image = sparse_image(tmp_path / "image", 1)
    devices = [0x10, *range(0x1000, 0x1000 + 2 * 130, 2)]
    system = boot(small_system(linux(cpus=4, disks=tuple(DiskSpec(d, image) for d in devices))))
    serials = system.shell(
        "LINUX01", "for d in /sys/block/vd? /sys/block/vd??; do cat $d/serial; echo; done"
    )
    assert [int(serial, 16) for serial in serials.split()] == [0x100, *devices]
