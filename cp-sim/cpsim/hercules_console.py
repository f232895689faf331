"""Runs Hercules, and joins our standard input and output to the guest's line-mode console.

In its external-GUI mode Hercules reads panel commands from a pipe and writes its log to another.
The log mixes its own messages, an echo of each command, and the guest's lines.
"""

import os
import re
import select
import subprocess
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from cpsim.errors import RunError

# Hercules passes on 123 characters at most, and escaping can double them.
_PIECE_LENGTH = 60
# A comment to Hercules. Its echo follows any complaint about the command before it.
_FENCE = "* cpsim"
_RETRY_S = 0.05

_IPL_COMMAND = "ipl linux.ins"
_MESSAGE = re.compile(r"HHC[A-Z]{2}\d{3}[A-Z] |CPU\d{4}: SIGP | {10}(tid|PSW)=")
_ERROR = re.compile(r"HHC[A-Z]{2}\d{3}[ES] ")
_NOT_DELIVERED = re.compile(r"HHCCP03\dE (Service Processor busy|SCP not receiving)", re.IGNORECASE)
_CONSOLE_CLOSED = "HHCCP042I "
_CPU_STOPS_ITSELF = re.compile(r"(CPU\d{4}): SIGP Stop \(05\) \1")
_DISABLED_WAIT = "HHCCP011I "


def run_console(directory: Path) -> None:
    """Returns when the guest powers off, which it is told to do at the end of our input."""
    with subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", "hercules", "-f", "hercules.cnf", "EXTERNALGUI"],
        cwd=directory,
        env=os.environ | {"HERCULES_RC": "hercules.rc", "LC_ALL": "C"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # register displays for a GUI
        bufsize=0,
        start_new_session=True,
    ) as hercules:
        assert hercules.stdin and hercules.stdout
        try:
            _Console(hercules.stdin.fileno(), hercules.stdout.fileno()).run()
        finally:
            hercules.kill()  # its one disk is a read-only copy


def panel_commands(line: str) -> list[str]:
    """The commands that give the guest this line.

    To Linux's console driver `%` switches case, so a lone one stands for nothing and `%%` for
    itself, and a final `^n` means that the line goes on.
    """
    if line.endswith("^n"):
        line += " "
    pieces = [line[at : at + _PIECE_LENGTH] for at in range(0, len(line) or 1, _PIECE_LENGTH)]
    *first, last = (piece.replace("%", "%%") for piece in pieces)
    return [*(f".{piece}^n" for piece in first), f".{last}%"]


class _Lines:
    """Whole lines from a descriptor that `select` has found readable."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._rest = b""
        self.ended = False

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> list[str]:
        data = os.read(self._descriptor, 65536)
        self.ended = not data
        if self.ended and self._rest:
            data = b"\n"
        *lines, self._rest = (self._rest + data).split(b"\n")
        return [line.rstrip(b"\r").decode("latin-1") for line in lines]


class _Console:
    """The guest takes one command at a time, so each waits for the one before it."""

    def __init__(self, panel: int, log: int) -> None:
        self._panel = panel
        self._log = _Lines(log)
        self._keyboard = _Lines(sys.stdin.fileno())
        self._interactive = sys.stdin.isatty()
        # Linux drops input until a shell is there; a person waits for it, a pipe does not.
        self._listening = self._interactive
        self._waiting: deque[str] = deque()
        self._sent: str | None = None
        self._echo_due: str | None = None
        self._loaded = self._closed = self._stopped = False
        self._errors: list[str] = []
        self._at_prompt = False

    def run(self) -> None:
        while not self._stopped:
            sources = [self._log] if self._keyboard.ended else [self._log, self._keyboard]
            sendable = self._listening and self._waiting and self._sent is None
            readable = select.select(sources, [], [], _RETRY_S if sendable else None)[0]
            if self._keyboard in readable:
                self._read_keyboard()
            if self._log in readable:
                self._read_log()
            elif sendable:
                self._send()

    def _read_keyboard(self) -> None:
        lines = self._keyboard.read()
        if self._keyboard.ended:
            lines.append("poweroff")
        elif lines:
            self._at_prompt = False
        self._waiting.extend(command for line in lines for command in panel_commands(line))

    def _send(self) -> None:
        self._sent = self._echo_due = self._waiting.popleft()
        with suppress(BrokenPipeError):  # the end of the log will report it
            os.write(self._panel, f"{self._sent}\n{_FENCE}\n".encode("latin-1"))

    def _read_log(self) -> None:
        for line in self._log.read():
            if line == self._echo_due:
                self._echo_due = None
            elif line == _FENCE and self._sent is not None:
                self._sent = None
            elif _MESSAGE.match(line):
                self._note(line)
            elif self._loaded:
                self._show(line)
            else:
                self._loaded = line == _IPL_COMMAND
        if self._log.ended:
            raise RunError("\n  ".join(["Hercules ended.", *self._errors]))

    def _note(self, message: str) -> None:
        if self._sent is not None and _NOT_DELIVERED.match(message):
            self._waiting.appendleft(self._sent)
        elif message.startswith(_DISABLED_WAIT):
            raise RunError("the guest stopped in a disabled wait. Its last lines are above.")
        elif message.startswith(_CONSOLE_CLOSED):
            self._closed = True
        elif _CPU_STOPS_ITSELF.match(message):
            self._stopped |= self._closed
        elif _ERROR.match(message):
            if self._loaded and not self._listening:
                raise RunError(f"Hercules could not IPL: {message}")
            self._errors.append(message)

    def _show(self, line: str) -> None:
        """The console has only whole lines, so a prompt is told by its look."""
        is_prompt = line.endswith(("# ", "$ "))
        self._listening |= is_prompt
        before = "\n" if self._at_prompt else ""
        self._at_prompt = is_prompt and self._interactive
        print(before + line, end="" if self._at_prompt else "\n", flush=True)
