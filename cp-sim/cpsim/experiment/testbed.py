"""What an engine gives the measuring procedure: a started system, and clients to load it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, Self

from cpsim.config.experiment import Experiment
from cpsim.results.schema import Host
from cpsim.system import RunningSystem
from cpsim.types import Json

# Priming brings the data into memory and finishes. A warm-up is the load with shorter pauses.
Stage = Literal["prime", "warm-up", "load"]


def _add_up(total: dict[Any, Any], more: Mapping[Any, float]) -> None:
    """For the few items of one tick, `Counter.update` takes longer to start than to add."""
    for key, amount in more.items():
        total[key] = total.get(key, 0) + amount


@dataclass
class Tally:
    """What one server's connections saw. cp-sim/control/src/clients.rs explains each field."""

    # How often each occurred, to four digits, so that a long run takes no more memory.
    latencies_ms: Counter[float] = field(default_factory=Counter)
    bad_bodies: int = 0
    errors: int = 0
    timeouts: int = 0
    failing: str | None = None
    open_s: list[float] = field(default_factory=list)
    finished: bool = False
    # By priming inside the guest. These are no transactions.
    files_read: int = 0
    bytes: int = 0
    first_touch: dict[str, float] = field(default_factory=dict)
    retouch: dict[str, float] = field(default_factory=dict)
    held_bytes: int = 0

    @classmethod
    def parse(cls, fields: Json) -> Self:
        tally = cls(**fields)
        tally.latencies_ms = Counter([float(f"{ms:.4g}") for ms in fields["latencies_ms"]])
        return tally

    @property
    def transactions(self) -> int:
        return self.latencies_ms.total()

    def add(self, later: "Tally") -> None:
        _add_up(self.latencies_ms, later.latencies_ms)
        self.add_without_latencies(later)

    def add_without_latencies(self, later: "Tally") -> None:
        self.bad_bodies += later.bad_bodies
        self.errors += later.errors
        self.timeouts += later.timeouts
        self.files_read += later.files_read
        self.bytes += later.bytes
        _add_up(self.first_touch, later.first_touch)
        _add_up(self.retouch, later.retouch)
        self.held_bytes = later.held_bytes
        self.failing, self.open_s, self.finished = later.failing, later.open_s, later.finished


class Clients(Protocol):
    def take(self) -> dict[str, Tally]:
        """Each server's tally since the last call."""


class Testbed(ABC):
    """A started system, ready to be measured. VMRM is not logged on yet.

    The defaults are for an engine that has no real guests, and in which the host has no part.
    """

    priming_tick_s: ClassVar[float]
    # Its clock runs ahead of the wall's, so waiting costs little.
    is_virtual: ClassVar[bool]

    def __init__(self, experiment: Experiment, running: RunningSystem) -> None:
        self._experiment = experiment
        self.running = running
        self.control = running.control

    @abstractmethod
    def clients(self, stage: Stage) -> AbstractContextManager[Clients]: ...

    @abstractmethod
    def balloon_pages(self, userid: str) -> int | None:
        """What the guest's balloon holds now; None if the guest does not say."""

    def answers(self, userid: str) -> bool:
        """Whether the guest's Linux still runs, whatever its server does."""
        return True

    def kernel_complaint(self, userid: str) -> str | None:
        """The first warning or bug on its console."""
        return None

    def following_memory(self) -> AbstractContextManager[None]:
        return nullcontext()

    def host_storage_bytes(self) -> int | None:
        """What the host's kernel says that CP and the guests' storage take now."""
        return None

    def watch_host(self) -> Callable[[], Host | None]:
        """Starts to measure the host. The function returned stops, and gives the figures."""
        return lambda: None
