"""The parts of a system that need no guest."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from prompt_toolkit.document import Document

from cpbase.units import MIB
from cpsim.spec import DiskSpec
from cpsim.system import host_memory
from cpsim.system.prompt import CommandCompleter
from cpsim.system.qemu import all_disks, guest_argv, kernel_parameters
from cpsim.system.terminal import Keyboard, To
from tests.support import linux

PRODUCTS = SimpleNamespace(
    **{name: Path("/p,q") / name for name in ("qemu", "bios", "kernel", "root_image", "assist")}
)


def disks(*devices):
    return tuple(DiskSpec(device, Path("/volume"), size_bytes=MIB) for device in devices)


def command_line(guest):
    return " ".join(guest_argv(guest, PRODUCTS, Path("/a,b/socket"), "tcg"))


def test_commas_in_paths_do_not_become_qemu_options():
    line = command_line(linux())
    assert "path=/a,,b/socket" in line
    assert "library=/p,,q/assist" in line
    assert "-kernel /p,q/kernel" in line


def test_root_disk_and_network_give_way_to_the_users_devices():
    guest = linux(disks=disks(0x100, 0x101, 0x600))
    assert [disk.device for disk in all_disks(guest, PRODUCTS)] == [0x102, 0x100, 0x101, 0x600]
    assert "netdev=vswitch,devno=fe.0.0601" in command_line(guest)


def test_a_bare_metal_image_gets_no_devices_or_parameters():
    line = command_line(linux(kernel=Path("/image"), bare_metal=True))
    assert line.endswith("sclpconsole,chardev=con -kernel /image")


def test_the_users_parameters_come_last():
    guest = linux(disks=disks(0x203, 0x191, 0x201, 0x202), parameters=("root=/dev/vdb",))
    held_back = "0.0.0000-0.0.00ff,0.0.0101-0.0.ffff"
    assert kernel_parameters(guest).endswith(f"no_auto={held_back} root=/dev/vdb")


@pytest.mark.parametrize(
    ("typed", "to_guest", "to_cp"),
    [
        (b"ls\r", b"ls\r", []),
        (b"#cp q names\r", b"", [b"q names"]),
        (b"ls\r#CP IND\rid\r", b"ls\rid\r", [b"IND"]),
        (b"# a comment\r#cpu\r", b"# a comment\r#cpu\r", []),
        (b"echo #cp x\r", b"echo #cp x\r", []),
        (b"#cp qx\x7f n\r", b"", [b"q n"]),
        (b"#cp logoff\x03ls\r", b"ls\r", []),
        (b"#cp\r", b"", [b""]),
    ],
)
def test_only_lines_that_start_with_cp_go_to_cp(typed, to_guest, to_cp):
    keyboard = Keyboard()
    events = [event for code in typed for event in keyboard.press(bytes([code]))]
    assert b"".join(data for target, data in events if target is To.GUEST) == to_guest
    assert [data for target, data in events if target is To.CP] == to_cp


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("", ["FORCE", "QUERY"]),
        ("q me", ["MEMASSIST"]),
        ("force l", ["LINUX01"]),
        ("force linux01 i", ["IMMEDIATE"]),
        ("forc l", []),
    ],
)
def test_completion_follows_help(typed, offered):
    help_lines = [
        "Query MEMAssist [FOR] [* | USER userid]   BG   Whether a guest may use ESSA",
        "Query Names                               Any  Users that are logged on",
        "FORCE userid [IMMEDiate]                  A    Log a user off",
    ]
    completions = CommandCompleter(help_lines, ["LINUX01"]).get_completions(Document(typed), None)
    assert [completion.text for completion in completions] == offered


TAKE_MEMORY = """
import mmap, os, sys
input("idle\\n")
private = os.urandom(int(sys.argv[1]))
shared, file = os.fdopen(os.memfd_create("test"), "r+b"), open("file", "wb")
for target in (shared, file):
    target.write(private)
    target.flush()
mapping = mmap.mmap(shared.fileno(), len(private))
mapping.find(b"not there" * 4)  # maps every page
input("full\\n")
"""


def test_host_memory_sees_each_kind_once(tmp_path):
    """In a new process: pytest's own frees and reuses what earlier tests left."""
    size = 32 * MIB
    argv, pipe = [sys.executable, "-c", TAKE_MEMORY, str(size)], subprocess.PIPE
    with subprocess.Popen(argv, cwd=tmp_path, stdin=pipe, stdout=pipe, bufsize=0) as process:

        def measure(stage):
            assert process.stdout.readline() == stage
            memory = host_memory.measure([process.pid])
            process.stdin.write(b"\n")
            return memory

        before, after = measure(b"idle\n"), measure(b"full\n")
    for part in ("process_bytes", "shared_bytes", "page_cache_bytes"):
        assert getattr(after, part) - getattr(before, part) == pytest.approx(size, rel=0.4), part
