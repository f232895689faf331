"""Decides when a guest has finished booting."""

import re
import time
from pathlib import Path

from cpsim.system import agent
from cpsim.system.logs import last_lines
from cpsim.system.manifest import GuestKind

# The first packets to a guest whose network is not up are lost, so probes are short and repeated.
FIRST_PROBE_S = 0.5
LONGEST_PROBE_S = 8.0

# BusyBox follows its prompt with a question to the terminal.
PROMPT = re.compile(r"(login:|#) (\[6n)?$")
IDLE_WINDOW_S = 3.0
IDLE_CPU_SHARE = 0.03
# A guest that is neither idle nor at a prompt by then is taken to be doing its work.
BUSY_BOOT_S = 90.0


class BootWatch:
    """Watches one guest from its logon.

    The built root image is ready when its agent answers. Another Linux need not have one, so a
    login prompt or going idle will also do. A bare-metal image is ready at once.
    """

    def __init__(self, kind: GuestKind, agent_socket: Path, console_log: Path) -> None:
        self._kind = kind
        self._agent_socket = agent_socket
        self._console_log = console_log
        self._began = time.monotonic()
        self._probe_s = FIRST_PROBE_S
        self._window: tuple[float, float] | None = None

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def is_ready(self, cpu_s: float) -> bool:
        if self._kind is GuestKind.BARE_METAL or self._agent_answers():
            return True
        if self._kind is GuestKind.BUILT_ROOT:
            return False
        at_prompt = bool(PROMPT.search(last_lines(self._console_log, 1)))
        return at_prompt or self._went_idle(cpu_s) or self.elapsed_s > BUSY_BOOT_S

    def _agent_answers(self) -> bool:
        began = time.monotonic()
        answered = agent.answers(self._agent_socket, self._probe_s)
        if time.monotonic() - began >= self._probe_s:  # perhaps it is there, but slow
            self._probe_s = min(self._probe_s * 1.5, LONGEST_PROBE_S)
        return answered

    def _went_idle(self, cpu_s: float) -> bool:
        now = self.elapsed_s
        began, cpu_before_s = self._window = self._window or (now, cpu_s)
        if now - began < IDLE_WINDOW_S:
            return False
        self._window = now, cpu_s
        return cpu_s - cpu_before_s < IDLE_CPU_SHARE * (now - began)
