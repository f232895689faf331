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
# Late messages can follow it.
LOGIN = re.compile(r"\blogin: ")
IDLE_WINDOW_S = 3.0
IDLE_CPU_SHARE = 0.03
# Nobody waits longer for a guest that is neither idle nor at a prompt.
BUSY_BOOT_S = 90.0
# A distribution pauses for its devices, and starts its agent after its login prompt. Its limit is
# in processor time, since several may boot at once.
PAUSE_S = 30.0
BUSY_BOOT_CPU_S = 120.0

READY = "is ready"
QUIET = "has gone idle without a login prompt, so its start may have stuck"
BUSY = "is still booting after {:.0f} s, or has no login prompt"


class BootWatch:
    """Watches one guest from its logon.

    The built root image is ready when its agent answers. Another Linux need not have one, so a
    login prompt will also do. Without either, nothing tells a frozen guest from one that is up.
    A bare-metal image is ready at once.
    """

    def __init__(self, kind: GuestKind, agent_socket: Path, console_log: Path) -> None:
        self._kind = kind
        self._agent_socket = agent_socket
        self._console_log = console_log
        self._began = time.monotonic()
        self._probe_s = FIRST_PROBE_S
        self._window: tuple[float, float] | None = None
        self._busy_at_s = 0.0
        self._first_cpu_s: float | None = None

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    def outcome(self, cpu_s: float) -> str | None:
        """What to say of the guest, or None while it is worth waiting for."""
        if self._kind is GuestKind.BARE_METAL or self._agent_answers():
            return READY
        if self._kind is GuestKind.BUILT_ROOT:
            return None
        if self._kind is GuestKind.FROM_DISK:
            return self._without_agent(cpu_s)
        if PROMPT.search(last_lines(self._console_log, 1)):
            return READY
        if self._went_idle(cpu_s):
            return READY if LOGIN.search(last_lines(self._console_log, 40)) else QUIET
        return BUSY.format(BUSY_BOOT_S) if self.elapsed_s > BUSY_BOOT_S else None

    def _without_agent(self, cpu_s: float) -> str | None:
        if self._first_cpu_s is None:
            self._first_cpu_s = cpu_s
        is_idle, is_late = self._went_idle(cpu_s), cpu_s - self._first_cpu_s > BUSY_BOOT_CPU_S
        if not (is_idle or is_late):
            return None
        end = last_lines(self._console_log, 10)
        if LOGIN.search(end) or PROMPT.search(end):
            return READY
        if is_late:
            return BUSY.format(self.elapsed_s)
        return QUIET if self.elapsed_s - self._busy_at_s > PAUSE_S else None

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
        if cpu_s - cpu_before_s >= IDLE_CPU_SHARE * (now - began):
            self._busy_at_s = now
        return self._busy_at_s != now
