"""Follows a live system's host memory, from its boot to the end of the measured interval."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cpsim.system import RunningSystem
from cpsim.system.host_memory import HostMemory
from vmrm.control import ControlError

# A reading of 64 guests costs about a second of processor time.
READ_EVERY_S = 20.0


class MemoryPeak:
    def __init__(self, running: RunningSystem) -> None:
        self._running = running
        self.peak_bytes = 0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Reads in the background until the block ends, or until `stop`."""
        self._thread.start()
        try:
            yield
        finally:
            self.stop()

    def read(self) -> HostMemory:
        memory = self._running.host_memory()
        self.peak_bytes = max(self.peak_bytes, memory.total_bytes)
        return memory

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    def _follow(self) -> None:
        with suppress(ControlError):  # The run itself reports a CP that has ended.
            while not self._stopped.wait(READ_EVERY_S):
                self.read()
