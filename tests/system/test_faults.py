"""Guests, VMRM, CP and the command die, and space runs out. Nothing else may come to harm."""

import os
import resource
import signal
import subprocess
from contextlib import contextmanager

import pytest

from cpsim.errors import RunError
from cpsim.system import attach, start
from cpsim.system.rundir import run_directory
from cpsim.system.spec import MIB, DiskSpec, VmrmSpec
from tests.support import (
    CPSIM,
    DEADLINE_S,
    REPOSITORY,
    disk_node,
    eventually,
    is_alive,
    linux,
    pages_held,
    small_system,
    sparse_image,
    system_pids,
)

pytestmark = pytest.mark.guests

SMALL_EXPERIMENT = [
    REPOSITORY / "configs/demo.toml",
    "--set=servers.count=1",
    "--set=workload.files=2",
]


@pytest.fixture
def image(tmp_path):
    return sparse_image(tmp_path / "minidisk", 1)


def victim(image, mib=128):
    return linux("VICTIM", mib, disks=(DiskSpec(0x201, image, writable=True),))


@contextmanager
def synced_data_survives(system, image):
    data = os.urandom(64 * 1024)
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


def assert_storage_returned(system, userid):
    eventually(lambda: pages_held(system.user(userid)) == 0)

    def slots_are_accounted_for():
        sample = system.sample()
        return sample["storage"]["paging_used"] == sum(u["dasd_pages"] for u in sample["users"])

    eventually(slots_are_accounted_for)


class TestOneUserFails:
    @pytest.fixture(scope="class")
    def image(self, tmp_path_factory):
        return sparse_image(tmp_path_factory.mktemp("disks") / "minidisk", 1)

    @pytest.fixture(scope="class")
    def shared(self, boot_shared, image):
        spec = small_system(
            linux("SURVIVOR", 256),
            victim(image),
            storage_bytes=64 * MIB,
            xstor_bytes=4 * MIB,
            vmrm=VmrmSpec("NOTIFY MEMORY SURVIVOR\n", floor_bytes=192 * MIB, interval_s=0.5),
        )
        return boot_shared(spec)

    @pytest.fixture
    def system(self, shared, image):
        """VICTIM has pages on DASD before the test, and none anywhere after it."""
        if not shared.user("VICTIM")["logged_on"]:
            assert shared.command("XAUTOLOG VICTIM").rc == 0
            shared.wait_ready("VICTIM")
        with survivor_is_unharmed(shared), synced_data_survives(shared, image):
            fill(shared, "VICTIM", 64)
            assert shared.user("VICTIM")["dasd_pages"] > 0
            yield shared
            assert_storage_returned(shared, "VICTIM")

    def test_a_killed_guest(self, system):
        os.kill(system.user("VICTIM")["pid"], signal.SIGKILL)
        assert system.wait_logoff("VICTIM", DEADLINE_S)["failed"]
        with pytest.raises(RunError, match=r"VICTIM is not logged on \(.*(SIGKILL|signal 9)"):
            system.execute("VICTIM", ["true"])

    def test_a_guest_that_panics(self, system):
        with pytest.raises(RunError, match=r"VICTIM is not logged on \(.*(panic|disabled wait)"):
            system.shell("VICTIM", "echo 2 >/proc/sys/vm/panic_on_oom; tail /dev/zero")
        assert system.user("VICTIM")["ended"]["failed"]
        assert b"Kernel panic" in system.console_log("VICTIM").read_bytes()

    def test_a_guest_that_hangs(self, system):
        os.kill(system.user("VICTIM")["pid"], signal.SIGSTOP)
        with pytest.raises(RunError, match="FORCE VICTIM"):
            system.execute("VICTIM", ["true"], timeout_s=0.5)
        fill(system, "SURVIVOR", 64)  # needs frames while VICTIM answers nothing
        system.shell("SURVIVOR", "rm /tmp/fill")
        system.command("FORCE VICTIM IMMEDIATE")
        system.wait_logoff("VICTIM", DEADLINE_S)

    def test_a_restarted_vmrm_picks_up(self, shared):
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


@pytest.mark.parametrize("full", ["paging space", "host disk"])
def test_when_paging_fails_cp_warns_and_stops_a_guest_by_name(boot, image, full):
    paging = 32 * MIB if full == "paging space" else 1024 * MIB
    guests = linux("SURVIVOR", 64), victim(image, 512)
    system = boot(small_system(*guests, storage_bytes=96 * MIB, paging_bytes=paging))
    if full == "host disk":
        resource.prlimit(system.cp_pid, resource.RLIMIT_FSIZE, (32 * MIB, 32 * MIB))
    with survivor_is_unharmed(system), synced_data_survives(system, image):
        with pytest.raises(RunError, match=r"(?i)VICTIM is not logged on \(.*paging"):
            fill(system, "VICTIM", 400)
        assert system.user("VICTIM")["ended"]["failed"]
        assert_storage_returned(system, "VICTIM")
    first, *_, last = system.sample()["warnings"]
    assert "paging" in first.lower()
    assert "VICTIM" not in first
    assert "VICTIM" in last


def test_killing_cp_ends_every_guest_and_says_so(image, private_systems):
    message = r"(?s)CP was killed by SIGKILL.*The logs are in"
    with (
        pytest.raises(RunError, match=message) as caught,
        start(small_system(victim(image))) as system,
    ):
        pids = system_pids(system)
        with synced_data_survives(system, image):
            os.kill(system.cp_pid, signal.SIGKILL)
            eventually(lambda: not any(map(is_alive, pids)))
        system.sample()
    assert str(system.logs.path) in str(caught.value)
    assert b"Linux version" in system.console_log("VICTIM").read_bytes()
    assert not (private_systems / system.name).exists()


@pytest.mark.parametrize("verb", ["run", "up"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
def test_ending_the_command_leaves_nothing(verb, number, private_systems, tmp_path):
    def manifests():
        return set(private_systems.glob("*/manifest.json")) - others

    others = set(private_systems.glob("*/manifest.json"))
    argv = [*CPSIM, verb, *SMALL_EXPERIMENT]
    with subprocess.Popen(argv, cwd=tmp_path, process_group=0, stderr=subprocess.PIPE) as command:
        try:
            eventually(lambda: manifests() or command.poll() is not None)
            name = manifests().pop().parent.name
            with attach(name) as system:
                pids = system_pids(system)
            os.killpg(command.pid, number)  # as a terminal does
            errors = command.communicate(timeout=DEADLINE_S)[1]
        finally:
            command.kill()
    assert len(pids) > 1
    eventually(lambda: not any(map(is_alive, pids)))
    if number == signal.SIGINT:
        assert (command.returncode, b"Traceback" in errors) == (130, False)
    else:
        assert run_directory(name).path.exists()
        with start(small_system(linux(autolog=False))):
            pass
    assert not run_directory(name).path.exists()


def test_a_guest_that_cannot_boot_is_named_with_its_last_words(boot):
    with pytest.raises(RunError, match=r"(?s)LINUX01 ended while booting.*panic.*The logs are in"):
        boot(small_system(linux(built_root=False)))
