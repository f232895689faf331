"""Linux under CP: what a guest sees, and what it costs the host."""

import hashlib
import random

import pytest

from cpbase.units import MIB, PAGE_BYTES
from cpsim.spec import DeviceModel, DiskSpec
from cpsim.system.checks import overhead_bytes
from tests.support import disk_node, eventually, linux, pages_held, small_system

pytestmark = pytest.mark.guests

STORAGE, XSTOR = 96 * MIB, 16 * MIB
CONTENTS = random.Random(1).randbytes(4 * MIB)
DISK = disk_node(0x201)
READ_DISK = f"dd if={DISK} bs=256k iflag=direct 2>/dev/null | md5sum"


def md5(data):
    return hashlib.md5(data).hexdigest()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("disks") / "with,comma.img"
    path.write_bytes(bytes(MIB) + CONTENTS + bytes(MIB))
    return path


@pytest.fixture(scope="module")
def system(boot_shared, image):
    def minidisk(writable):
        return (DiskSpec(0x201, image, MIB, len(CONTENTS), writable),)

    spec = small_system(
        linux("LINUX01", 256, disks=minidisk(True), parameters=("cmma=on",)),
        linux("LINUX02", 1024, disks=minidisk(False), parameters=("cmma=off",)),
        storage_bytes=STORAGE,
        xstor_bytes=XSTOR,
        devices=DeviceModel(delay=False, paging_volumes=16, io_ms=1),
    )
    return boot_shared(spec)


def test_linux_believes_that_it_is_on_zvm(system):
    lines = [line.split() for line in system.shell("LINUX01", "cat /proc/sysinfo").splitlines()]
    assert ["VM00", "Name:", "LINUX01"] in lines
    assert ["VM00", "Control", "Program:", "z/VM"] in [line[:4] for line in lines]


@pytest.mark.parametrize(("userid", "status"), [("LINUX01", "ACTIVE"), ("LINUX02", "INACTIVE")])
def test_vmcp_tells_whether_the_guest_uses_essa(system, userid, status):
    assert system.shell(userid, "vmcp q memassist").split()[-3:] == [userid, "ON", status]


def test_the_balloon_follows_shrink_messages(system):
    before = system.user("LINUX01")["counters"]["diag10_pages"]
    for pages in (5000, 1000, 0):
        assert system.command(f"SMSG LINUX01 CMM SHRINK {pages}", "VMRMSVM").rc == 0
        eventually(lambda n=pages: int(system.shell("LINUX01", "cat /proc/sys/vm/cmm_pages")) == n)
    assert system.user("LINUX01")["counters"]["diag10_pages"] - before == 5000


def test_the_minidisk_cache_is_shared_and_stays_right_under_writes(system, image):
    def misses(userid):
        return system.user(userid)["counters"]["mdc_misses"]

    pages = len(CONTENTS) // PAGE_BYTES
    system.shell("LINUX02", "dd if=/dev/null 2>/dev/null | md5sum")  # loads the programs
    first, second = misses("LINUX01"), misses("LINUX02")
    assert md5(CONTENTS) in system.shell("LINUX01", READ_DISK)
    assert md5(CONTENTS) in system.shell("LINUX02", READ_DISK)
    assert misses("LINUX01") - first > pages * 0.9  # Linux has looked for partitions
    assert misses("LINUX02") == second

    # Sectors that begin and end inside cached pages.
    offset, patch = 7 * 512, random.Random(2).randbytes(19 * 512)
    write = ["dd", f"of={DISK}", "bs=512", "seek=7", "iflag=fullblock", "oflag=direct"]
    assert system.execute("LINUX01", write, stdin=patch).status == 0
    written = CONTENTS[:offset] + patch + CONTENTS[offset + len(patch) :]
    assert md5(written) in system.shell("LINUX02", READ_DISK)
    assert image.read_bytes() == bytes(MIB) + written + bytes(MIB)


def test_a_read_only_link_cannot_change_the_image(system, image):
    before = image.read_bytes()
    assert system.execute("LINUX02", ["dd", f"of={DISK}", "conv=fsync"], stdin=b"x").status != 0
    assert image.read_bytes() == before


def test_linux_is_told_of_page_faults_and_runs_on(system):
    def notices():
        return int(system.shell("LINUX02", "grep PFL: /proc/interrupts").split()[1])

    def told():
        assert system.command("CPSIM STEAL LINUX02 0-END DASD").rc == 0
        return notices() > before

    before = notices()
    system.control.set_disk_delay(True)
    try:
        eventually(told)
    finally:
        system.control.set_disk_delay(False)
    assert system.user("LINUX02")["counters"]["async_faults"] > 0


def test_host_memory_stays_bounded_while_guests_touch_far_more(system):
    bound = STORAGE + XSTOR + overhead_bytes([False, False])
    fill = ["sh", "-c", "mount -o remount,size=950m /tmp && cat >/tmp/seed"]
    assert system.execute("LINUX02", fill, stdin=CONTENTS).status == 0
    for step in range(4):
        system.shell("LINUX02", f"cat {'/tmp/seed ' * 58} >/tmp/{step}")
        used = system.host_memory()
        assert STORAGE // 2 < used.total_bytes <= bound, used
    assert pages_held(system.user("LINUX02")) * PAGE_BYTES > 3 * bound
    assert md5(CONTENTS * 2) in system.shell("LINUX02", f"head -c {8 * MIB} /tmp/0 | md5sum")
    system.shell("LINUX02", "rm /tmp/[0-3]")
