"""Follows a live system's host memory, from its boot to the end of the measured interval."""

import threading
from contextlib import suppress

from cpsim.system import RunningSystem
from cpsim.system.host_memory import HostMemory
from vmrm.control import ControlError

# A reading of 64 guests costs about a second of processor time.
READ_EVERY_S = 20.0


class MemoryPeak:
    """Reads in the background until it is closed, and after that only when asked."""

    def __init__(self, running: RunningSystem) -> None:
        self._running = running
        self.peak_bytes = 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def read(self) -> HostMemory:
        memory = self._running.host_memory()
        self.peak_bytes = max(self.peak_bytes, memory.total_bytes)
        return memory

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _follow(self) -> None:
        with suppress(ControlError):  # The run itself reports a CP that has ended.
            while not self._closed.wait(READ_EVERY_S):
                self.read()
