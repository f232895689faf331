"""The user's terminal, and which of the keys typed at a console are meant for CP."""

import os
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

CP_PREFIX = b"#CP "
DETACH_KEY = b"\x1d"  # Ctrl-]
ENTER_KEYS = (b"\r", b"\n")
ERASE_KEYS = (b"\x7f", b"\b")
CANCEL_KEYS = (b"\x03", b"\x15")  # Ctrl-C, Ctrl-U
RUB_OUT = b"\b \b"


class To(Enum):
    GUEST = auto()
    SCREEN = auto()
    CP = auto()


class Keyboard:
    """Holds back and echoes a line for as long as it may be a #CP command."""

    def __init__(self) -> None:
        self._held = b""
        self._at_line_start = True

    def press(self, key: bytes) -> Iterator[tuple[To, bytes]]:
        held = self._held
        if held and key in ERASE_KEYS + CANCEL_KEYS:
            self._held = held[:-1] if key in ERASE_KEYS else b""
            yield To.SCREEN, RUB_OUT * (len(held) - len(self._held))
        elif key in ENTER_KEYS and (held + b" ").upper().startswith(CP_PREFIX):
            self._held = b""
            yield To.CP, held[len(CP_PREFIX) :]
        elif self._at_line_start and CP_PREFIX.startswith((held + key)[: len(CP_PREFIX)].upper()):
            if b" " <= key <= b"~":
                self._held += key
                yield To.SCREEN, key
        else:
            self._held, self._at_line_start = b"", key in ENTER_KEYS + CANCEL_KEYS
            yield To.SCREEN, RUB_OUT * len(held)  # the guest echoes it again
            yield To.GUEST, held + key


@contextmanager
def raw_mode(descriptor: int) -> Iterator[None]:
    """Passes every key through, Ctrl-C included, if the descriptor is a terminal."""
    if not os.isatty(descriptor):
        yield
        return
    saved = termios.tcgetattr(descriptor)
    try:
        tty.setraw(descriptor, termios.TCSADRAIN)
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, saved)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
