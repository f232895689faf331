"""What an engine gives the measuring procedure: a started system, and clients to load it."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cpsim.config.experiment import Experiment
from cpsim.types import Json, Progress
from vmrm.control import ControlClient


@dataclass
class Tally:
    """What one server's connections saw. cp-sim/control/src/clients.rs explains each field."""

    latencies_ms: list[float] = field(default_factory=list)
    bad_bodies: int = 0
    errors: int = 0
    timeouts: int = 0
    failing: str | None = None
    waiting_s: float = 0.0
    finished: bool = False
    # By priming inside the guest. These are no transactions.
    files_read: int = 0
    bytes: int = 0
    first_touch: Counter[str] = field(default_factory=Counter)
    retouch: Counter[str] = field(default_factory=Counter)
    held_bytes: int = 0

    def add(self, later: "Tally") -> None:
        self.latencies_ms += later.latencies_ms
        self.bad_bodies += later.bad_bodies
        self.errors += later.errors
        self.timeouts += later.timeouts
        self.files_read += later.files_read
        self.bytes += later.bytes
        self.first_touch.update(later.first_touch)
        self.retouch.update(later.retouch)
        self.held_bytes = later.held_bytes
        self.failing, self.waiting_s, self.finished = later.failing, later.waiting_s, later.finished


class Clients(Protocol):
    def take(self) -> dict[str, Tally]:
        """Each server's tally since the last call."""


class Bench(Protocol):
    """A started system, ready to be measured."""

    @property
    def control(self) -> ControlClient: ...

    @property
    def decisions_log(self) -> Path: ...

    @property
    def versions(self) -> dict[str, str]: ...

    @property
    def priming_tick_s(self) -> float: ...

    def clients(self, prime: bool) -> AbstractContextManager[Clients]:
        """Clients that bring the data into memory and finish, or that follow the workload."""

    def balloon_pages(self, userid: str) -> int | None:
        """What the guest's balloon holds now; None if the guest does not say."""

    def host_storage_bytes(self) -> int | None:
        """What the host's kernel says that CP and the guests' storage take now."""

    def watch_host(self) -> Callable[[], Json | None]:
        """Starts to measure the host. The function returned stops, and gives the figures."""


class Engine(Protocol):
    def check(self, experiment: Experiment) -> None:
        """Raises `InputError` if the experiment cannot run. Starts nothing."""

    def start(
        self, experiment: Experiment, log_directory: Path | None, progress: Progress
    ) -> AbstractContextManager[Bench]: ...
