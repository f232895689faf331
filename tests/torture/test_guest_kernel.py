"""Which pages the guest kernel offers to CP, and what it costs to get them back."""

import pytest

from cpsim.spec import DiskSpec
from cpsim.torture.disks import make_writable_disk
from tests.support import disk_node, eventually, linux, small_system, tool

pytestmark = pytest.mark.guests

FILE_MIB = 4
FILE_PAGES = FILE_MIB * 256


@pytest.fixture(scope="module")
def system(boot_shared, tmp_path_factory):
    disk = DiskSpec(0x200, tmp_path_factory.mktemp("disk") / "data.img", writable=True)
    make_writable_disk(disk.path)
    system = boot_shared(
        small_system(linux(disks=(disk,)), linux("UNUSED", parameters=("page_discard=off",)))
    )
    system.shell("LINUX01", f"mount {disk_node(disk.device)} /mnt")
    return system


def census(system, userid="LINUX01"):
    return system.user(userid, census=True)["census"]


def steal_everything(system):
    assert system.command("CPSIM STEAL LINUX01 0-END").rc == 0
    return census(system)


def disk_reads(system):
    return int(system.shell("LINUX01", "cat /sys/block/vdb/stat").split()[0])


def test_page_discard_off_offers_only_free_pages(system):
    pages = census(system, "UNUSED")

    assert pages["unused_resident"] + pages["unused_zero"] > 0
    assert pages["volatile_resident"] + pages["discarded"] == 0
    assert census(system)["volatile_resident"] > 0


def test_a_file_is_volatile_once_written_back_and_is_read_again_in_batches(system):
    system.shell("LINUX01", f"dd if=/dev/urandom of=/mnt/file bs=1M count={FILE_MIB}")
    checksum = system.shell("LINUX01", "md5sum /mnt/file")
    steal_everything(system)

    system.shell("LINUX01", "sync")
    eventually(lambda: census(system)["volatile_resident"] >= FILE_PAGES)
    eventually(lambda: steal_everything(system)["volatile_resident"] == 0)
    assert census(system)["discarded"] >= FILE_PAGES

    reads_before = disk_reads(system)
    assert system.shell("LINUX01", "md5sum /mnt/file") == checksum
    assert FILE_MIB / 2 <= disk_reads(system) - reads_before <= FILE_MIB * 4


def test_a_file_system_that_has_not_opted_in_stays_stable(boot, tmp_path):
    disk = DiskSpec(0x200, tmp_path / "ext2.img", writable=True)
    tool("mke2fs", "-q", "-t", "ext2", "-b", "4096", disk.path, "32M")
    system = boot(small_system(linux(disks=(disk,))))
    system.shell("LINUX01", f"mount -t ext2 {disk_node(disk.device)} /mnt")
    system.shell("LINUX01", "dd if=/dev/urandom of=/mnt/file bs=1M count=16; sync")
    checksum = system.shell("LINUX01", "echo 3 >/proc/sys/vm/drop_caches; md5sum /mnt/file")

    assert census(system)["volatile_resident"] < FILE_PAGES
    eventually(lambda: steal_everything(system)["stable_preserved"] >= 4 * FILE_PAGES)
    assert system.shell("LINUX01", "md5sum /mnt/file") == checksum


@pytest.mark.long
def test_xfs_loses_nothing(cpsim):
    done = cpsim("torture", "--file-system", "xfs", "--seconds", "120", timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr
