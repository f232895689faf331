"""CP or the command dies, or space runs out. Nothing else may come to harm."""

import os
import resource
import signal
import subprocess

import pytest

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim.build import ensure_products
from cpsim.spec import DiskSpec
from cpsim.system import attach, start
from cpsim.system.rundir import run_directory
from tests.support import (
    CPSIM,
    DEADLINE_S,
    REPOSITORY,
    eventually,
    is_alive,
    linux,
    small_system,
    sparse_image,
    system_pids,
)
from tests.system.witnesses import fill, survivor_is_unharmed, synced_data_survives, victim

pytestmark = pytest.mark.guests

SMALL_EXPERIMENT = [
    REPOSITORY / "configs/demo.toml",
    "--set=servers.count=1",
    "--set=workload.files=2",
]


@pytest.fixture
def image(tmp_path):
    return sparse_image(tmp_path / "minidisk", 1)


@pytest.mark.parametrize(
    ("full", "cause"), [("paging", "paging space is full"), ("disk", "the host cannot store")]
)
def test_when_paging_fails_cp_warns_and_stops_a_guest_by_name(boot, image, full, cause):
    # A limit on file size stands in for a full disk. It applies to the guests' memory files too,
    # so it must not be less than either guest.
    room = 96 * MIB
    sizes = {"xstor_bytes": 0, "paging_bytes": room if full == "paging" else 2 * room}
    system = boot(small_system(linux("SURVIVOR", 64), victim(image, 96), **sizes))
    if full == "disk":
        resource.prlimit(system.cp_pid, resource.RLIMIT_FSIZE, (room, room))
    with survivor_is_unharmed(system), synced_data_survives(system, image):
        fill(system, "SURVIVOR", 28)
        assert system.command("CPSIM STORAGE 16M").rc == 0
        with pytest.raises(RunError, match=rf"VICTIM is not logged on \(.*{cause}"):
            fill(system, "VICTIM", 72)
        assert system.command("CPSIM STORAGE 128M").rc == 0
    log = system.logs.cp.read_text()
    assert log.index(cause) < log.index("VICTIM logged off")
    assert system.user("VICTIM")["ended"]["failed"]
    system.command("FORCE SURVIVOR IMMEDIATE")
    eventually(lambda: system.sample()["storage"]["paging_used"] == 0)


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
    assert b"Linux version" in system.logs.console("VICTIM").read_bytes()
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


def test_a_guest_whose_init_never_gets_anywhere_is_not_called_ready(boot):
    root = DiskSpec(0x201, ensure_products().root_image)
    parameters = "root=/dev/vda", "ro", "init=/bin/sleep", "--", "999"
    said = []
    boot(
        small_system(linux(built_root=False, disks=(root,), parameters=parameters)),
        progress=said.append,
    )
    assert "without a login prompt" in said[0]
