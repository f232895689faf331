"""`cpsim exec`, `cp` and `console`, at a real terminal where that matters."""

import os
import pty
import select
import stat
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import (
    CPSIM,
    DEADLINE_S,
    eventually,
    linux,
    open_files,
    small_system,
    system_pids,
)

pytestmark = pytest.mark.guests


@pytest.fixture(scope="module")
def system(boot_shared):
    guests = linux("LINUX01"), linux("NONET", network=False), linux("LATER", autolog=False)
    return boot_shared(small_system(*guests), name="default")


class Terminal:
    def __init__(self, master, process):
        self.master, self.process, self.unread = master, process, b""

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], DEADLINE_S)[0], (text, self.unread)
            self.unread += os.read(self.master, 65536)
        self.unread = self.unread.partition(text.encode())[2]


@contextmanager
def at_a_terminal(*arguments, **environment):
    """The command must end with status 0, and leave the terminal as it found it."""
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    settings = termios.tcgetattr(slave)
    process = subprocess.Popen(
        [*CPSIM, *arguments], stdin=slave, stdout=slave, stderr=slave, env=os.environ | environment
    )
    try:
        yield Terminal(master, process)
        assert process.wait(DEADLINE_S) == 0
        assert termios.tcgetattr(slave) == settings
    finally:
        process.kill()
        os.close(master)
        os.close(slave)


def test_exec_passes_on_input_output_and_status(system, cpsim):
    data = os.urandom(300_000)
    script = 'cat; echo "$1" >&2; exit 7'
    done = cpsim(
        "exec", "linux01", "--", "sh", "-c", script, "-", "a 'b' $c", input=data, text=False
    )
    assert (done.returncode, done.stderr) == (7, b"a 'b' $c\n")
    assert done.stdout == data


@pytest.mark.parametrize(
    ("userid", "status", "message"),
    [
        ("NOBODY", 2, "Its users are LINUX01"),
        ("VMRMSVM", 2, "not a guest"),
        ("LATER", 1, "cpsim cp 'XAUTOLOG LATER'"),
        ("NONET", 1, "cpsim console"),
    ],
)
def test_exec_says_why_it_cannot_reach_a_user(system, cpsim, userid, status, message):
    done = cpsim("exec", userid, "--", "true")
    assert done.returncode == status
    assert message in done.stderr


def test_cp_fails_on_an_hcp_error_and_honours_classes(system, cpsim):
    assert cpsim("cp", "q", "names").returncode == 0
    refused = cpsim("cp", "--as", "linux01", "FORCE NONET")
    assert (refused.returncode, refused.stdout[:10]) == (1, "HCPCMD001E")
    assert system.user("NONET")["logged_on"]


def test_cp_reads_a_script_as_an_editor_saved_it(system, cpsim):
    done = cpsim("cp", input="\ufeffquery userid\r\n\r\nnonsense\r\nquery linux01")
    assert done.returncode == 1
    assert [line.split()[0] for line in done.stdout.splitlines()] == [
        "OPERATOR",
        "HCPCMD001E",
        "LINUX01",
    ]


def test_the_prompt_completes_and_remembers(system, tmp_path):
    environment = {"CPSIM_CACHE": str(tmp_path), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with at_a_terminal("cp", **environment) as terminal:
        terminal.expect("CP>")
        terminal.type("q useri\t")
        terminal.expect("USERID")
        terminal.type("\r")
        terminal.expect("OPERATOR AT")
        terminal.type("quit\r")
    with at_a_terminal("cp", **environment) as terminal:
        terminal.expect("CP>")
        terminal.type("\x12USERI\r")  # Ctrl-R searches the history
        terminal.expect("q USERID")
        terminal.type("\x03")
        terminal.expect("CP>")
        terminal.type("quit\r")


def test_the_console_has_scrollback_a_shell_and_cp(system, cpsim):
    with at_a_terminal("console", "nonet") as terminal:
        terminal.expect("Linux version")
        terminal.expect("Attached to NONET")
        terminal.type("echo $((6 * 7))x\r")
        terminal.expect("42x")
        terminal.type("#cp q userid\r")
        terminal.expect("NONET    AT")
        assert "attached elsewhere" in cpsim("console", "nonet").stderr
        terminal.type("\x1d")
        terminal.expect("Detached")
    with at_a_terminal("console", "nonet") as terminal:
        terminal.expect("42x")
        terminal.expect("Attached to NONET")
        terminal.type("#CP LOGOFF\r")
        terminal.expect("NONET logged off")


def test_a_console_that_nobody_watches_logs_each_line_once(system):
    assert system.logs.console("LINUX01").read_bytes().count(b"linux01 is ready") == 1


def test_the_console_takes_piped_input(system, cpsim):
    done = cpsim("console", "LINUX01", input="touch /tmp/typed\n#cp q userid\n#cp disc\n")
    assert (done.returncode, "LINUX01  AT" in done.stdout) == (0, True)
    eventually(lambda: system.execute("LINUX01", ["ls", "/tmp/typed"]).status == 0)


def test_state_is_private_and_nothing_is_on_the_network(system):
    for directory in (system.directory.path, system.directory.path.parent):
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    held = {str(file) for pid in system_pids(system) for file in open_files(pid)}

    def sockets(table, column):
        rows = Path("/proc/net", table).read_text().splitlines()[1:]
        return {f"socket:[{row.split()[column]}]" for row in rows}

    assert held & sockets("unix", 6)
    for table in ("tcp", "udp", "tcp6", "udp6"):
        assert not (Path("/proc/net", table).exists() and held & sockets(table, 9))
