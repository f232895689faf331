"""The client of CP's control socket: one JSON object a line, one reply to each request."""

import json
import os
import socket
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

from cpbase.sample import Sample

_REFUSED = "CP refused the request: "


class ControlError(Exception):
    """CP refused a request, or did not answer it."""

    @property
    def cause(self) -> str:
        """For a refusal, CP's own words."""
        return str(self).removeprefix(_REFUSED)


class CpEndedError(ControlError):
    """CP is not running, or ended while we were connected."""


@dataclass(frozen=True)
class Response:
    """What a CP command answers. `rc` is zero, or the number of the HCP message."""

    rc: int
    lines: tuple[str, ...]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


@dataclass(frozen=True)
class PageMap:
    """A letter for each part of a guest's storage, and the pages in each state."""

    cells: str
    pages: list[int]
    # The page that each cell shows, if that was asked for.
    numbers: list[int] | None = None


@dataclass(frozen=True)
class Clock:
    speed: float
    paused: bool
    stops_at_s: float | None


def connect_unix(path: Path, timeout_s: float | None) -> socket.socket:
    """Connects to a Unix socket, even one whose path is longer than an address can hold."""
    directory = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout_s)
        connection.connect(f"/proc/self/fd/{directory}/{path.name}")
    except OSError:
        connection.close()
        raise
    finally:
        os.close(directory)
    return connection


class Control(ABC):
    """The requests, however they reach CP."""

    def command(self, text: str, user: str | None = None) -> Response:
        """Runs a CP command as `user`, by default the operator."""
        reply = self._request({"op": "command", "user": user, "text": text})
        return Response(reply["rc"], tuple(reply["lines"]))

    def sample(self, at_s: float = 0.0, census: bool = False) -> Sample:
        """Takes a monitor sample, once CP's clock has reached `at_s`."""
        return cast(Sample, self._request({"op": "sample", "at_s": at_s, "census": census}))

    def maps(self, cells: int, probes: int = 0, numbered: bool = False) -> dict[str, PageMap]:
        """A picture of each logged-on guest's pages, and totals from `probes` of its pages."""
        numbers: dict[str, object] = {"numbered": True} if numbered else {}
        reply = self._request({"op": "maps", "cells": cells, "probes": probes} | numbers)
        return {userid: PageMap(**fields) for userid, fields in reply["maps"].items()}

    def clock(self, **changes: float | bool) -> Clock:
        """Steers the model engine's clock by `speed`, `paused` or `step_s`. A live CP refuses."""
        return Clock(**self._request({"op": "clock", **changes}))

    def set_disk_delay(self, on: bool) -> None:
        self._request({"op": "disk_delay", "on": on})

    def workload(self, action: str, **fields: object) -> dict[str, Any]:
        """Directs the model engine's clients. A live CP refuses."""
        return self._request({"op": "workload", "action": action, **fields})

    def saved_system(self, action: str, **fields: str) -> dict[str, Any]:
        """Saves a guest, or starts one from a saved system. The model's CP refuses."""
        return self._request({"op": "saved_system", "action": action, **fields})

    def shutdown(self) -> None:
        """Asks CP to end every user and then itself. It may still be ending on return."""
        self._request({"op": "shutdown"})

    def _request(self, request: dict[str, object]) -> dict[str, Any]:
        reply: dict[str, Any] = self._decode(self._exchange(json.dumps(request).encode() + b"\n"))
        if "error" in reply:
            raise ControlError(_REFUSED + reply["error"])
        return reply

    def _decode(self, reply: bytes) -> Any:
        return json.loads(reply)

    @abstractmethod
    def _exchange(self, request: bytes) -> bytes: ...


class ControlClient(Control):
    """One connection to CP. Threads may share it; their requests take turns.

    `timeout_s` bounds every reply, so it must exceed the longest wait asked for with `at_s`.
    """

    def __init__(self, path: Path, timeout_s: float | None = 60.0) -> None:
        try:
            self._socket = connect_unix(path, timeout_s)
        except OSError as error:
            raise CpEndedError(f"CP is not listening on {path}: {error.strerror}") from error
        self._replies = self._socket.makefile("rb")
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def _exchange(self, request: bytes) -> bytes:
        with self._turn:
            return self._send_and_receive(request)

    def _send_and_receive(self, request: bytes) -> bytes:
        line = b""
        try:
            self._socket.sendall(request)
            line = self._replies.readline()
        except TimeoutError as error:
            raise ControlError("CP did not answer in time") from error
        except OSError as error:
            raise CpEndedError("the connection to CP is lost") from error
        finally:
            # After a timeout or Ctrl-C, the late reply would be taken for the next request's.
            if not line:
                self.close()
        if not line.endswith(b"\n"):
            raise CpEndedError("CP has ended")
        return line
