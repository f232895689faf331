"""A real terminal for the dashboard: one window of a private tmux server."""

import os
import re
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from cpsim.build.toolchain import CHECKS
from cpsim.system.waiting import wait_until
from tests.support import CPSIM, DEADLINE_S


class Terminal:
    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *arguments, **options):
        command = [
            CHECKS.ensure() / "bin/tmux",
            "-u",
            "-f",
            os.devnull,
            "-S",
            self._socket,
            *map(str, arguments),
        ]
        return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if styled else []))

    def press(self, *keys):
        self.tmux("send-keys", "--", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, pattern):
        """Returns the match, once the screen has one."""
        found = []

        def look():
            found[:] = [re.search(pattern, self.screen(), re.MULTILINE)]
            return found[0]

        assert wait_until(look, DEADLINE_S), f"no {pattern!r} in\n{self.screen()}"
        return found[0]


@contextmanager
def top(system, columns=80, rows=24, **variables):
    """Runs `cpsim top`. When that ends, the window shows its exit status."""
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    script = f"{shlex.join([*CPSIM, 'top', '--system', system])}; echo status $?; read -r _"
    with tempfile.TemporaryDirectory(prefix="cpsim-tmux-", dir="/tmp") as folder:
        terminal = Terminal(Path(folder, "socket"))
        session = "new-session", "-d", "-x", columns, "-y", rows, "sh", "-c", script
        terminal.tmux("set", "-g", "status", "off", ";", *session, env=environment | variables)
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server")
