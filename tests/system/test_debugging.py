"""Breakpoints and single steps work as they do without cpsim's patches."""

import socket
import subprocess
from pathlib import Path

import pytest

from cpsim.build import ensure_products
from tests.support import DEADLINE_S, eventually, small_system, tool

pytestmark = pytest.mark.guests

TARGET = 0x12000
# Each page's code leads to the other's, by a direct and by an indirect branch.
LOOP = f"""
    .globl _start
_start: sam64
0:  brasl %r14,target
    j 0b
    .org {TARGET - 0x10000}
target: br %r14
"""


class Debugger:
    def __init__(self, connection):
        self._connection, self._replies = connection, connection.makefile("rb")

    def send(self, packet):
        self._connection.sendall(b"$%s#%02x" % (packet, sum(packet) % 256))

    def reply(self):
        text = b"".join(iter(lambda: self._replies.read(1) or b"#", b"#"))
        self._replies.read(2)
        self._connection.sendall(b"+")
        return text.partition(b"$")[2]

    def ask(self, packet):
        self.send(packet)
        return self.reply()

    def run_a_moment(self):
        self.send(b"c")
        self._replies.read(1)
        self._connection.sendall(b"\x03")
        self.reply()


def test_gdb_stops_at_a_breakpoint_in_code_that_is_running(tmp_path):
    image, products = tmp_path / "loop", ensure_products()
    link = ["s390x-cc", "-nostdlib", "-static", "-Wl,-Ttext=0x10000,--build-id=none", "-o", image]
    tool(*link, "-x", "assembler", "-", input=LOOP, text=True)
    ours, theirs = socket.socketpair()
    argv = [products.qemu, "-nodefaults", "-display", "none", "-S", "-bios", products.bios]
    argv += [
        "-kernel",
        image,
        "-chardev",
        f"socket,id=gdb,fd={theirs.fileno()}",
        "-gdb",
        "chardev:gdb",
    ]
    with ours, theirs, subprocess.Popen(argv, pass_fds=[theirs.fileno()]) as qemu:
        try:
            ours.settimeout(DEADLINE_S)
            debugger = Debugger(ours)
            for _ in range(200):
                debugger.run_a_moment()
            assert debugger.ask(b"Z0,%x,2" % TARGET) == b"OK"
            assert debugger.ask(b"c").startswith(b"T05")
            assert int(debugger.ask(b"g")[16:32], 16) == TARGET
        finally:
            qemu.kill()


def test_a_single_step_over_a_discard_fault_runs_one_instruction(boot, tmp_path):
    def is_discarded():
        system.command("CPSIM STEAL LINUX01 0-END")
        return system.user("LINUX01", census=True)["census"]["volatile_resident"] == 0

    program = tmp_path / "stepper"
    source = Path(__file__).with_name("stepper.c")
    tool("s390x-cc", "-O2", "-static", "-o", program, source)
    system = boot(small_system())
    system.execute(
        "LINUX01",
        ["sh", "-c", "cat >/tmp/stepper; chmod +x /tmp/stepper"],
        stdin=program.read_bytes(),
    )
    # The shell opens the output before it forks, so the file is there when it returns.
    system.shell(
        "LINUX01", "mkfifo /tmp/go; exec >/tmp/steps 2>&1; /tmp/stepper /usr/sbin/apache2 /tmp/go &"
    )
    eventually(lambda: "mapped" in system.shell("LINUX01", "cat /tmp/steps"))
    eventually(is_discarded)
    system.shell("LINUX01", ": >/tmp/go; while pidof stepper; do usleep 50000; done")
    assert system.shell("LINUX01", "cat /tmp/steps").split() == ["mapped", "0", "repeated"]
