"""The client of the exec agent in the root image; linux-guest/programs/agent.c has the protocol."""

import os
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import CpsimError, InputError
from vmrm.control import connect_unix

HEADER = struct.Struct(">cI")
MAX_PAYLOAD = 65536
ENTROPY_BYTES = 32

Sink = Callable[[bytes], object]


class NoAgentError(Exception):
    """The agent did not answer, or went away before the command ended."""


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: bytes
    stderr: bytes


def run(
    path: Path, argv: Sequence[str], timeout_s: float | None, stdin: Iterable[bytes] = ()
) -> Completed:
    """Runs a command and collects its output."""
    stdout, stderr = bytearray(), bytearray()
    status = stream(path, argv, stdin, stdout.extend, stderr.extend, timeout_s)
    return Completed(status, bytes(stdout), bytes(stderr))


def answers(path: Path, timeout_s: float) -> bool:
    try:
        return run(path, ["true"], timeout_s).status == 0
    except (NoAgentError, TimeoutError):
        return False


def personalize(path: Path, host_name: str, timeout_s: float) -> int:
    """Gives a guest its name, the host's time and fresh entropy. Returns an errno or zero."""
    identity = time.time_ns().to_bytes(8) + os.urandom(ENTROPY_BYTES) + host_name.encode()
    try:
        with connect_unix(path, timeout_s) as connection:
            connection.sendall(_frame(b"N", identity))
            return _receive(connection, HEADER.size + 1, None)[-1]
    except (ConnectionError, FileNotFoundError) as error:
        raise NoAgentError from error


def stream(
    path: Path,
    argv: Sequence[str],
    stdin: Iterable[bytes],
    stdout: Sink,
    stderr: Sink,
    timeout_s: float | None = None,
) -> int:
    """Runs a command, passing on its output as it comes. Leaving early ends the command."""
    request = b"".join(_frame(b"A", os.fsencode(word)) for word in argv) + _frame(b"R")
    deadline = None if timeout_s is None else time.monotonic() + timeout_s
    try:
        connection = connect_unix(path, timeout_s)
    except OSError as error:
        raise NoAgentError from error
    # A thread sends, because a command may write much before it reads.
    failures: list[CpsimError] = []
    arguments = connection.dup(), request, stdin, failures
    sender = threading.Thread(target=_send, args=arguments, daemon=True)
    try:
        sender.start()
        while True:
            kind, length = HEADER.unpack(_receive(connection, HEADER.size, deadline))
            if kind not in b"OEX" or length > MAX_PAYLOAD:
                raise NoAgentError
            payload = _receive(connection, length, deadline)
            if kind == b"X":
                return int.from_bytes(payload)
            (stdout if kind == b"O" else stderr)(payload)
    finally:
        with connection, suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        if failures:
            raise failures[0]


def _frame(kind: bytes, payload: bytes = b"") -> bytes:
    if len(payload) > MAX_PAYLOAD:
        raise InputError(f"an argument exceeds {MAX_PAYLOAD} bytes. Pass it on standard input.")
    return HEADER.pack(kind, len(payload)) + payload


def _send(
    connection: socket.socket, request: bytes, stdin: Iterable[bytes], failures: list[CpsimError]
) -> None:
    # The receiving side reports a lost connection.
    with connection, suppress(OSError):
        connection.sendall(request)
        try:
            for chunk in stdin:
                for start in range(0, len(chunk), MAX_PAYLOAD):
                    connection.sendall(_frame(b"I", chunk[start : start + MAX_PAYLOAD]))
        except CpsimError as error:
            # The command must not take what it has got for the whole input.
            failures.append(error)
            connection.shutdown(socket.SHUT_RDWR)
        else:
            connection.sendall(_frame(b"I"))


def _receive(connection: socket.socket, length: int, deadline: float | None) -> bytes:
    data = b""
    while len(data) < length:
        if deadline is not None:
            if (left_s := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            connection.settimeout(left_s)
        try:
            chunk = connection.recv(length - len(data))
        except ConnectionError as error:
            raise NoAgentError from error
        if not chunk:
            raise NoAgentError
        data += chunk
    return data
