"""Data that must come through a fault: SURVIVOR's memory, and what VICTIM synced to disk."""

import os
from contextlib import contextmanager

from cpbase.units import MIB
from cpsim.spec import DiskSpec
from tests.support import disk_node, linux


def victim(image, mib=128):
    return linux("VICTIM", mib, disks=(DiskSpec(0x201, image, writable=True),))


@contextmanager
def synced_data_survives(system, image):
    data = os.urandom(64 * 1024)
    # What it wrote before its last logoff is what it reads now.
    read = system.execute("VICTIM", ["head", "-c", str(len(data)), disk_node(0x201)])
    assert read.stdout == image.read_bytes()[: len(data)]
    write = ["dd", f"of={disk_node(0x201)}", "bs=4k", "iflag=fullblock", "conv=fsync"]
    assert system.execute("VICTIM", write, stdin=data).status == 0
    yield
    assert image.read_bytes()[: len(data)] == data


@contextmanager
def survivor_is_unharmed(system):
    data = os.urandom(MIB)
    assert system.execute("SURVIVOR", ["dd", "of=/tmp/kept"], stdin=data).status == 0
    yield
    assert system.execute("SURVIVOR", ["cat", "/tmp/kept"]).stdout == data


def fill(system, userid, mib):
    """Keeps that much stable data in a guest."""
    system.shell(
        userid,
        f"mount -o remount,size=100% /tmp; dd if=/dev/zero of=/tmp/fill bs=1M count={mib}",
    )
