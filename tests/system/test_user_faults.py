"""One user of a running system dies or hangs, and the others go on."""

import os
import signal

import pytest

from cpbase.errors import RunError
from cpbase.sample import users_by_id
from cpbase.units import MIB
from tests.support import DEADLINE_S, eventually, linux, pages_held, small_system, sparse_image
from tests.system.witnesses import fill, survivor_is_unharmed, synced_data_survives, victim
from vmrm.settings import ManagedGuests, VmrmSpec

pytestmark = pytest.mark.guests

PAGED_OUT = 1500


def page_out(system, userid):
    assert system.command(f"CPSIM STEAL {userid} 0-END DASD").rc == 0
    return system.user(userid)["dasd_pages"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return sparse_image(tmp_path_factory.mktemp("disks") / "minidisk", 1)


@pytest.fixture(scope="module")
def shared(boot_shared, image):
    spec = small_system(
        linux("SURVIVOR", 256),
        victim(image, 64),
        storage_bytes=64 * MIB,
        xstor_bytes=4 * MIB,
        vmrm=VmrmSpec(
            guests=(ManagedGuests("SURVIVOR", "classic", "cmm1"),),
            floor_bytes=192 * MIB,
            interval_s=0.5,
        ),
    )
    return boot_shared(spec)


@pytest.fixture
def system(shared, image):
    """VICTIM has pages on DASD before the test, and none anywhere after it."""
    if not shared.user("VICTIM")["logged_on"]:
        assert shared.command("XAUTOLOG VICTIM").rc == 0
        shared.wait_ready("VICTIM")
    with survivor_is_unharmed(shared), synced_data_survives(shared, image):
        eventually(lambda: page_out(shared, "VICTIM") > PAGED_OUT)
        yield shared
        sample = shared.sample()
        users = users_by_id(sample)
        assert pages_held(users["VICTIM"]) == 0
        assert sample["storage"]["paging_used"] == users["SURVIVOR"]["dasd_pages"]


def test_a_killed_guest(system):
    os.kill(system.user("VICTIM")["pid"], signal.SIGKILL)
    assert system.wait_logoff("VICTIM", DEADLINE_S)["failed"]
    with pytest.raises(RunError, match=r"VICTIM is not logged on \(.*signal 9"):
        system.execute("VICTIM", ["true"])


def test_a_guest_that_panics(system):
    system.shell("VICTIM", "echo 2 >/proc/sys/vm/panic_on_oom")
    with pytest.raises(RunError, match=r"VICTIM is not logged on \(.*panic"):
        fill(system, "VICTIM", 64)
    assert system.user("VICTIM")["ended"]["failed"]
    assert b"Kernel panic" in system.logs.console("VICTIM").read_bytes()


def test_a_guest_that_hangs(system):
    os.kill(system.user("VICTIM")["pid"], signal.SIGSTOP)
    with pytest.raises(RunError, match="FORCE VICTIM"):
        system.execute("VICTIM", ["true"], timeout_s=0.5)
    fill(system, "SURVIVOR", 64)  # needs frames while VICTIM answers nothing
    system.shell("SURVIVOR", "rm /tmp/fill")
    system.command("FORCE VICTIM IMMEDIATE")
    system.wait_logoff("VICTIM", DEADLINE_S)


def test_a_restarted_vmrm_picks_up(shared):
    def balloon():
        return int(shared.shell("SURVIVOR", "cat /proc/sys/vm/cmm_pages"))

    def shrunk_by_shortage():
        fill(shared, "SURVIVOR", 80)
        shared.shell("SURVIVOR", "cat /tmp/fill >/dev/null")
        return balloon() > 0

    os.kill(shared.user("VMRMSVM")["pid"], signal.SIGKILL)
    assert shared.wait_logoff("VMRMSVM", DEADLINE_S)["failed"]
    shared.shell("SURVIVOR", "echo 0 >/proc/sys/vm/cmm_pages")
    assert shared.command("SMSG SURVIVOR CMM SHRINK 0", "VMRMSVM").rc == 0
    eventually(lambda: balloon() == 0)
    assert shared.command("XAUTOLOG VMRMSVM").rc == 0
    eventually(shrunk_by_shortage)
