"""Runs Hercules, and joins our standard input and output to the guest's line-mode console.

In its external-GUI mode Hercules reads panel commands from a pipe and writes its log to another.
The log mixes its own messages, an echo of each command, and the guest's lines.
"""

import os
import re
import select
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import RunError
from cpsim.build import host_program

# Hercules passes on 123 characters at most, and escaping can double them.
_PIECE_LENGTH = 60
# How long to wait for an echo, which a program in the guest may have turned off.
_ECHO_TIMEOUT_S = 3.0
_PROMPT_ENDINGS = ("# ", "$ ", "> ")

IPL_COMMAND = "ipl linux.ins"
_MESSAGE = re.compile(r"HHC[A-Z]{2}\d{3}[A-Z] |CPU\d{4}: SIGP | {10}(tid|PSW)=")
_ERROR = re.compile(r"HHC[A-Z]{2}\d{3}[ES] ")
_CONSOLE_CLOSED = "HHCCP042I "
_CPU_STOPS_ITSELF = re.compile(r"(CPU\d{4}): SIGP Stop \(05\) \1")
_DISABLED_WAIT = "HHCCP011I "


def run_console(directory: Path) -> None:
    """Returns when the guest powers off, which it is told to do at the end of our input."""
    mortal = host_program("setpriv"), "--pdeathsig", "KILL"
    with subprocess.Popen(
        [*mortal, host_program("hercules"), "-f", "hercules.cnf", "EXTERNALGUI"],
        cwd=directory,
        env=os.environ | {"HERCULES_RC": "hercules.rc"},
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
            hercules.kill()  # Its disks are copies, and it writes them through.


@dataclass(frozen=True)
class Piece:
    """As much of a line as one panel command can give to the guest."""

    text: str
    ends_line: bool

    @property
    def command(self) -> str:
        """To Linux's driver `%%` is `%`, a lone `%` is nothing, and a final `^n` is no newline.

        The lone one keeps an empty line, and trailing blanks, from being dropped.
        """
        return "." + self.text.replace("%", "%%") + ("%" if self.ends_line else "^n")


def pieces_of(line: str) -> list[Piece]:
    starts = range(0, len(line) or 1, _PIECE_LENGTH)
    texts = [line[start : start + _PIECE_LENGTH] for start in starts]
    if texts[-1].endswith("^n"):  # the driver removes only one
        texts.append("")
    return [*(Piece(text, False) for text in texts[:-1]), Piece(texts[-1], True)]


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
    """Hercules holds one command for the guest, and silently overwrites it with the next.

    So each piece of input waits until the guest has echoed the one before. Each line from a pipe
    also waits for a prompt, as a person would.
    """

    def __init__(self, panel: int, log: int) -> None:
        self._panel = panel
        self._log = _Lines(log)
        self._keyboard = _Lines(sys.stdin.fileno())
        self._interactive = sys.stdin.isatty()
        self._waiting: deque[Piece] = deque()
        self._recent_commands: deque[str] = deque(maxlen=4)
        self._unechoed: Piece | None = None
        self._echo_deadline = 0.0
        self._prompted = False  # since the last whole line that we sent
        self._line_open = False  # our output ends in a prompt, with no newline
        self._loaded = self._guest_spoke = self._closed = self._stopped = False
        self._errors: list[str] = []

    def run(self) -> None:
        while not self._stopped:
            sources = [self._log] if self._keyboard.ended else [self._log, self._keyboard]
            timeout = max(0.0, self._echo_deadline - time.monotonic()) if self._unechoed else None
            readable = select.select(sources, [], [], timeout)[0]
            if self._keyboard in readable:
                self._read_keyboard()
            if self._log in readable:
                self._read_log()
            if time.monotonic() >= self._echo_deadline:
                self._unechoed = None
            if self._waiting and not self._unechoed and (self._interactive or self._prompted):
                self._send(self._waiting.popleft())

    def _read_keyboard(self) -> None:
        lines = self._keyboard.read()
        if self._interactive and lines:
            self._line_open = False
        if self._keyboard.ended:
            lines.append("poweroff")
        self._waiting.extend(piece for line in lines for piece in pieces_of(line))

    def _send(self, piece: Piece) -> None:
        if not self._interactive:  # show it, as a terminal would have
            self._write(piece.text, piece.ends_line)
        self._prompted = not piece.ends_line
        self._unechoed, self._echo_deadline = piece, time.monotonic() + _ECHO_TIMEOUT_S
        self._recent_commands.append(piece.command)
        with suppress(BrokenPipeError):  # the end of the log will report it
            os.write(self._panel, f"{piece.command}\n".encode("latin-1"))

    def _read_log(self) -> None:
        for line in self._log.read():
            if _MESSAGE.match(line):
                self._note(line)
            elif not self._loaded:
                self._loaded = line == IPL_COMMAND
            elif self._unechoed and line.split() == self._unechoed.text.split():
                self._unechoed = None
            elif line not in self._recent_commands:
                self._show(line)
        if self._log.ended:
            raise RunError("\n  ".join(["Hercules ended.", *self._errors]))

    def _note(self, message: str) -> None:
        if message.startswith(_DISABLED_WAIT):
            raise RunError("the guest stopped in a disabled wait. Its last lines are above.")
        if message.startswith(_CONSOLE_CLOSED):
            self._closed = True
        elif _CPU_STOPS_ITSELF.match(message):
            self._stopped |= self._closed
        elif _ERROR.match(message):
            if self._loaded and not self._guest_spoke and not self._recent_commands:
                raise RunError(f"Hercules could not IPL: {message}")
            self._errors.append(message)

    def _show(self, line: str) -> None:
        """The console has only whole lines, so a prompt is told by its look."""
        is_prompt = line.endswith(_PROMPT_ENDINGS)
        self._guest_spoke = True
        self._prompted |= is_prompt
        self._write(("\n" if self._line_open else "") + line, ends_line=not is_prompt)

    def _write(self, text: str, ends_line: bool) -> None:
        self._line_open = not ends_line
        print(text, end="\n" if ends_line else "", flush=True)
