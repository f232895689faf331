"""`cpsim down` and `cpsim exec` finish what they began, or say that they did not."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from cpsim.system import attach
from cpsim.torture.disks import make_writable_disk
from tests.support import (
    CPSIM,
    DEADLINE_S,
    eventually,
    is_alive,
    open_files,
    small_system,
    system_pids,
    tool,
)
from vmrm.control import connect_unix

pytestmark = pytest.mark.guests

NAME = f"ending-{os.getpid()}"


@pytest.fixture
def up(cpsim, tmp_path):
    """`up(KEY=VALUE...)` starts user A, whose writable disk is the file `disk`."""

    def start(*overrides):
        (tmp_path / "user.direct").write_text("USER A PW 128M\nMDISK 201 3390 1 1 V MR\n")
        make_writable_disk(tmp_path / "disk")
        overrides += (f"users.A.minidisks.0201={tmp_path}/disk",)
        options = (f"--set={text}" for text in overrides)
        done = cpsim("up", tmp_path / "user.direct", "--system", NAME, *options)
        assert done.returncode == 0, done.stderr
        with attach(NAME) as system:
            return system_pids(system)

    yield start
    cpsim("down", "--system", NAME, "--within=0")


def in_guest(script):
    with attach(NAME) as system:
        return system.shell("A", script)


def test_down_waits_for_a_guest_that_has_much_to_write(cpsim, up, tmp_path):
    up("disks.io_time=1s")
    with attach(NAME) as system:
        system.control.set_disk_delay(False)
        system.shell(
            "A", "sysctl vm.dirty_ratio=90 vm.dirty_background_ratio=80; mount /dev/vdb /mnt"
        )
        system.shell("A", "yes | head -c 20000000 >/mnt/file")
        system.control.set_disk_delay(True)
    assert cpsim("down", "--system", NAME).returncode == 0
    file = tool("debugfs", "-R", "cat file", tmp_path / "disk", capture_output=True)
    assert file.stdout == b"y\n" * 10_000_000


@pytest.mark.parametrize(("within_s", "status"), [(1, 1), (0, 0)])
def test_down_says_so_if_it_forces_a_guest_off(cpsim, up, within_s, status):
    pids = up()
    in_guest("mount --bind /bin/true /etc/init.d/stop")
    done = cpsim("down", "--system", NAME, "--within", within_s)
    assert (done.returncode, "forced off" in done.stderr) == (status, True)
    assert not any(map(is_alive, pids))


def test_a_system_outlives_the_sessions_runtime_directory(cpsim, up, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as session:
        monkeypatch.delenv("CPSIM_RUNTIME_DIR")
        monkeypatch.setenv("XDG_RUNTIME_DIR", session)
        pids = up()
        assert Path(session, "cpsim", NAME, "A.http").is_socket()
    assert in_guest("echo here") == "here\n"
    assert cpsim("down", "--system", NAME).returncode == 0
    assert not any(map(is_alive, pids))


def test_down_finds_a_system_whose_sockets_were_deleted(cpsim, up, private_systems):
    pids = up()
    shutil.rmtree(private_systems / NAME)
    done = cpsim("down", "--system", NAME)
    assert (done.returncode, "sockets had been deleted" in done.stderr) == (1, True)
    eventually(lambda: not any(map(is_alive, pids)))


def test_no_password_reaches_a_process_list_or_a_log(up, log_root):
    pids = up('users.A.parameters=ssh.password=HUSH1 repo=ftp://bob:HUSH2@host pw="HUSH3 HUSH4"')
    assert "ssh.password=HUSH1" in in_guest("cat /proc/cmdline | tee /dev/console")
    logs = list((log_root / NAME).iterdir())
    eventually(lambda: b"ftp://bob:***@host" in (log_root / NAME / "A.console.log").read_bytes())
    for path in [*logs, *(Path(f"/proc/{pid}/cmdline") for pid in pids)]:
        assert b"HUSH" not in path.read_bytes(), path


@pytest.fixture(scope="module")
def system(boot_shared):
    return boot_shared(small_system())


def exec_argv(system, *argv):
    return [*CPSIM, "exec", "--system", system.name, "LINUX01", "--", *argv]


def test_exec_waits_for_input_and_output_that_do_not_block(system):
    script = "import os, sys; os.set_blocking(0, 0); os.set_blocking(1, 0)\n"
    script += "os.execv(sys.argv[1], sys.argv[1:])"
    data = os.urandom(4 << 20)
    argv = [CPSIM[0], "-c", script, *exec_argv(system, "cat")]
    done = subprocess.run(argv, input=data, capture_output=True, timeout=DEADLINE_S)
    assert (done.returncode, done.stdout == data) == (0, True)


def test_exec_fails_if_its_input_does_and_the_command_sees_no_end(system):
    argv = exec_argv(system, "sh", "-c", "cat; touch /tmp/whole")
    with Path("/proc/self/mem").open("rb") as unreadable:
        done = subprocess.run(argv, stdin=unreadable, capture_output=True, timeout=DEADLINE_S)
    assert (done.returncode, b"cannot read standard input" in done.stderr) == (1, True)
    assert system.execute("LINUX01", ["test", "-e", "/tmp/whole"]).status == 1


def test_an_interrupted_exec_ends_a_command_whose_input_is_backed_up(system):
    def is_sleeping():
        return system.execute("LINUX01", ["pidof", "sleep"]).status == 0

    qemu = system.user("LINUX01")["pid"]
    descriptors = len(open_files(qemu))
    with (
        Path("/dev/zero").open("rb") as endless,
        subprocess.Popen(exec_argv(system, "sleep", "999"), stdin=endless) as client,
    ):
        eventually(is_sleeping)
        system.shell(
            "LINUX01", "until netstat -tn | awk '$2 > 30000' | grep -q 1023; do usleep 50000; done"
        )
        client.terminate()
    eventually(lambda: not is_sleeping())
    eventually(lambda: len(open_files(qemu)) <= descriptors)


def test_a_request_arrives_although_its_client_has_gone(system):
    system.shell("LINUX01", "sleep 999 | nc -l -p 80 >/tmp/request 2>&1 &")
    eventually(lambda: ":80 " in system.shell("LINUX01", "netstat -ltn"))
    with connect_unix(system.http_socket("LINUX01"), DEADLINE_S) as client:
        client.sendall(b"parting words")
    eventually(lambda: system.shell("LINUX01", "cat /tmp/request") == "parting words")
