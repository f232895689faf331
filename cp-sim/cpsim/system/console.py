"""A session at a guest's console.

Output is read from the console log alone, so that scrollback and new output join without a gap or
a repeat. The console's socket carries the keys.
"""

import os
import re
import select
import socket
import threading
import time
from contextlib import closing, suppress

from cpbase.errors import RunError
from cpbase.locks import locked
from cpsim.system.logs import Follower
from cpsim.system.manifest import GuestKind
from cpsim.system.running import RunningSystem
from cpsim.system.terminal import DETACH_KEY, Keyboard, To, raw_mode, write_all
from cpsim.system.waiting import wait_until
from vmrm.control import connect_unix

STDIN, STDOUT, STDERR = 0, 1, 2
POLL_S = 0.02
LOGON_S = 30.0
# When piped input ends, the guest has finished answering once it is silent for this long.
SILENCE_S = 2.0

DISCONNECT = re.compile(r"DISC(O|ON|ONN|ONNE|ONNEC|ONNECT)?", re.IGNORECASE)
# A terminal answers these, and its answers would arrive as keys.
TERMINAL_QUERY = re.compile(rb"\x1b\[[0-9?>]*[nc]")


def attach_console(system: RunningSystem, userid: str) -> None:
    """Returns when the user detaches or the guest logs off."""
    if system.guests.get(userid) in (None, GuestKind.MODELLED):
        system.logged_on_guest(userid)  # says what it is instead
    # QEMU serves one client, and would leave a second waiting in silence.
    elsewhere = RunError(
        f"the console of {userid} is attached elsewhere. Detach there with Ctrl-], "
        f"or follow {system.logs.console(userid)}"
    )
    with (
        locked(system.directory.console_lock(userid), if_held=elsewhere),
        closing(Follower(system.logs.console(userid))) as log,
    ):
        write_all(STDOUT, TERMINAL_QUERY.sub(b"", log.read()))
        with _connect(system, userid) as connection, raw_mode(STDIN):
            _say(f"[Attached to {userid}. #CP starts a CP command; Ctrl-] detaches.]")
            _say(f"[{_Session(system, userid, log, connection).run()}]")


class _Session:
    def __init__(
        self, system: RunningSystem, userid: str, log: Follower, connection: socket.socket
    ) -> None:
        self._system = system
        self._userid = userid
        self._log = log
        self._connection = connection
        self._keyboard = Keyboard()
        self._active_at = time.monotonic()

    def run(self) -> str:
        """Returns why the session ended."""
        drain = threading.Thread(target=self._drain, daemon=True)
        drain.start()
        inputs, detached = [STDIN], f"Detached from {self._userid}."
        while drain.is_alive():
            self._show_output()
            if select.select(inputs, [], [], POLL_S)[0]:
                keys = os.read(STDIN, 4096)
                if not keys:
                    inputs = []
                elif not self._press(keys):
                    return detached
                self._active_at = time.monotonic()
            if not inputs and time.monotonic() - self._active_at > SILENCE_S:
                return detached
        ending = self._system.wait_logoff(self._userid, LOGON_S)
        self._show_output()
        return f"{self._userid} logged off: {ending['reason']}"

    def _drain(self) -> None:
        """QEMU stops the guest if its output is not taken, however slow our own screen is."""
        with suppress(OSError):
            while self._connection.recv(65536):
                pass

    def _show_output(self) -> None:
        if output := self._log.read():
            write_all(STDOUT, TERMINAL_QUERY.sub(b"", output))
            self._active_at = time.monotonic()

    def _press(self, keys: bytes) -> bool:
        """Returns False to detach."""
        for key in (bytes([code]) for code in keys):
            if key == DETACH_KEY:
                return False
            for target, data in self._keyboard.press(key):
                if target is To.SCREEN:
                    write_all(STDOUT, data)
                elif target is To.GUEST:
                    self._send(data)
                elif DISCONNECT.fullmatch(text := data.decode().strip()):
                    return False
                else:
                    lines = self._system.command(text, self._userid).lines if text else ()
                    write_all(STDOUT, "\r\n".join(["", *lines, ""]).encode())
        return True

    def _send(self, data: bytes) -> None:
        # Keys that a hung guest does not take are dropped, so that #CP and Ctrl-] still work.
        patience_s = 0 if os.isatty(STDIN) else LOGON_S
        with suppress(OSError):
            if select.select([], [self._connection], [], patience_s)[1]:
                self._connection.send(data, socket.MSG_DONTWAIT)


def _connect(system: RunningSystem, userid: str) -> socket.socket:
    """Waits for the socket, which QEMU makes a moment after logon."""
    connections = []

    def connected() -> bool:
        system.logged_on_guest(userid)
        with suppress(OSError):
            connections.append(connect_unix(system.directory.console_socket(userid), None))
        return bool(connections)

    if not wait_until(connected, LOGON_S):
        raise RunError(f"the console of {userid} does not answer. See {system.logs.user(userid)}")
    return connections[0]


def _say(text: str) -> None:
    write_all(STDERR, f"\r\n{text}\r\n".encode())
