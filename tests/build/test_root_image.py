"""The root image's init, agent and Apache, in one guest."""

import random
import socket
from contextlib import suppress
from http.client import HTTPConnection

import pytest

from cpbase.errors import RunError
from cpbase.units import MIB, PAGE_BYTES
from cpsim.spec import DiskSpec
from tests.support import DEADLINE_S, eventually, linux, small_system, tool

pytestmark = pytest.mark.guests

USER = "WEB1"
STORAGE_MIB = 1024
FILES = 48  # more than the squeezed guest can cache


def contents(number):
    return random.Random(number).randbytes(MIB)


@pytest.fixture(scope="module")
def system(boot_shared, tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    for number in range(FILES):
        (files / str(number)).write_bytes(contents(number))
        (files / str(number)).chmod(0o644)
    image = tmp_path_factory.mktemp("disk") / "web.img"
    tool("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-d", files, image, "80M")
    disks = (DiskSpec(0x02AB, image),)
    guest = linux(USER, STORAGE_MIB, disks=disks, parameters=("cpsim.web=02AB",))
    return boot_shared(small_system(guest, storage_bytes=256 * MIB))


def test_the_host_is_named_after_the_user_id(system):
    assert system.shell(USER, "hostname") == "web1\n"


def test_arguments_reach_the_command_as_they_are(system):
    done = system.execute(USER, ["printf", "[%s]", "", "a b", "$HOME;*", "\n"])
    assert done.stdout == b"[][a b][$HOME;*][\n]"


@pytest.mark.parametrize(
    ("argv", "status"),
    [
        (["no-such-command"], 127),
        (["/etc/passwd"], 126),
        (["sh", "-c", "kill -9 $$"], 137),
        (["sh", "-c", "tail -f /dev/null & exit 3"], 3),
    ],
)
def test_the_status_is_what_a_shell_would_give(system, argv, status):
    assert system.execute(USER, argv).status == status


def test_input_larger_than_any_buffer_is_echoed_or_ignored(system):
    assert system.execute(USER, ["cat"], stdin=contents(0) * 4).stdout == contents(0) * 4
    assert system.execute(USER, ["echo", "no"], stdin=contents(0) * 4).stdout == b"no\n"


def test_a_command_ends_with_its_connection(system):
    with pytest.raises(RunError, match="did not finish"):
        system.execute(USER, ["sh", "-c", "sleep 600 & sleep 600"], timeout_s=1)
    eventually(lambda: system.execute(USER, ["pidof", "sleep"]).status == 1)


def test_only_the_agent_is_spared_by_the_oom_killer(system):
    assert (
        system.shell(USER, "cat /proc/$PPID/oom_score_adj /proc/$$/oom_score_adj") == "-1000\n0\n"
    )


def test_apache_serves_on_one_connection_in_a_guest_squeezed_to_64_mib(system):
    balloon = (STORAGE_MIB - 64) * MIB // PAGE_BYTES
    system.command(f"SMSG {USER} CMM SHRINK {balloon}", user="VMRMSVM")
    eventually(lambda: int(system.shell(USER, "cat /proc/sys/vm/cmm_pages")) == balloon)
    connection = HTTPConnection("localhost")
    connection.auto_open = False
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.settimeout(DEADLINE_S)
        connection.sock.connect(str(system.http_socket(USER)))
        for number in [*range(FILES)] * 3:  # Apache's own limit for a connection is 100
            connection.request("GET", f"/{number}")
            assert connection.getresponse().read() == contents(number)
    assert "Out of memory" not in system.shell(USER, "dmesg")


def test_reboot_ipls_again(system):
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    before, resets = system.shell(USER, boot_id), system.user(USER)["resets"]
    with suppress(RunError):  # the connection goes down with the guest
        system.execute(USER, ["reboot", "-f"])
    eventually(lambda: system.user(USER)["resets"] > resets)
    system.wait_ready(USER)
    assert system.shell(USER, boot_id) != before
