"""`run.prime = "guest"`: the servers read their files themselves, a few servers at a time.

They take short turns. That keeps the host's processor caches warm, and yet all page caches grow
together, as under requests: otherwise CP would end up holding only the last servers' pages.
"""

import random
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from cpbase.units import MIB
from cpsim.experiment.testbed import Tally
from cpsim.host import host_processors
from cpsim.spec import TOOLS_FOLDER
from cpsim.system import agent

COMMAND = ("/usr/local/bin/prime", "/srv/www")
TURN_BYTES = 32 * MIB
MOST_FILES_IN_A_TURN = 1024
# A server is idle while CP reads for it, so a processor has time for two.
TURNS_PER_PROCESSOR = 2


def file_name(index: int) -> str:
    """As cp-sim/load/src/files.rs names them."""
    return f"{index:05}.bin"


def plan_turns(files: int, file_bytes: int, seed: str) -> Iterator[list[int]]:
    order = list(range(files))
    random.Random(seed).shuffle(order)
    size = min(MOST_FILES_IN_A_TURN, max(1, TURN_BYTES // file_bytes))
    return (order[first : first + size] for first in range(0, files, size))


class _Reader:
    """One server's `prime` program. A turn has no time limit: the watchdog finds a hung server."""

    def __init__(self, socket: Path, root: str, turns: Iterator[list[int]]) -> None:
        self._argv = ("chroot", root, *COMMAND) if root else COMMAND
        self._turns = turns
        self._input: SimpleQueue[bytes | None] = SimpleQueue()
        # None acknowledges a turn, and a text says why the program has ended.
        self._replies: SimpleQueue[str | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=(socket,), daemon=True)
        self._began: float | None = None
        self._read = self._reported = 0
        self._failure: str | None = None
        self._failure_reported = False
        self._finished = False

    def take_turn(self) -> bool:
        """Returns False if there was nothing left to do."""
        files = next(self._turns, None)
        if files and not self._failure:
            if not self._read:
                self._thread.start()
            self._began = time.monotonic()
            self._input.put("".join(f"{file_name(n)}\n" for n in files).encode() + b"\n")
            self._failure = self._replies.get()
            self._began = None
            if not self._failure:
                self._read += len(files)
                return True
        self.close()
        self._finished = True
        return False

    def take(self) -> Tally:
        finished, failure, began, read = self._finished, self._failure, self._began, self._read
        tally = Tally(
            files_read=read - self._reported,
            errors=int(failure is not None and not self._failure_reported),
            failing=failure,
            open_s=[time.monotonic() - began] if began else [],
            finished=finished,
        )
        self._reported, self._failure_reported = read, failure is not None
        return tally

    def close(self) -> None:
        self._input.put(None)
        self._replies.put("priming was stopped")

    def _run(self, socket: Path) -> None:
        errors = bytearray()
        try:
            lines = iter(self._input.get, None)
            agent.stream(
                socket, self._argv, lines, lambda _: self._replies.put(None), errors.extend
            )
        except (agent.NoAgentError, OSError):
            errors = bytearray(b"its exec agent does not answer")
        self._replies.put(errors.decode(errors="replace").strip() or "prime was killed")


class GuestPrimer:
    def __init__(self, readers: Mapping[str, _Reader]) -> None:
        self._readers = readers

    def take(self) -> dict[str, Tally]:
        return {userid: reader.take() for userid, reader in self._readers.items()}


@contextmanager
def prime_in_guests(
    agent_sockets: Mapping[str, Path],
    files: int,
    file_bytes: int,
    seed: int,
    from_disk: Collection[str] = (),
) -> Iterator[GuestPrimer]:
    """The guests that booted `from_disk` have Apache in a folder of its own."""
    readers = {
        userid: _Reader(
            socket,
            TOOLS_FOLDER * (userid in from_disk),
            plan_turns(files, file_bytes, f"{seed} {userid}"),
        )
        for userid, socket in agent_sockets.items()
    }
    waiting = deque(readers.values())

    def give_turns() -> None:
        while True:
            try:
                reader = waiting.popleft()
            except IndexError:
                return
            if reader.take_turn():
                waiting.append(reader)

    at_once = TURNS_PER_PROCESSOR * host_processors()
    with ThreadPoolExecutor(at_once) as pool:
        for _ in range(at_once):
            pool.submit(give_turns)
        try:
            yield GuestPrimer(readers)
        finally:
            for reader in readers.values():
                reader.close()
