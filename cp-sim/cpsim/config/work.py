"""The kinds of workload, but for profile.py's. Each class has all that Python knows of one kind.

The guest's side is linux-guest/programs/workload, and the clients' is cp-sim/load.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from cpbase.units import GIB, KIB, MIB, format_size
from cpsim.spec import StockDisk

if TYPE_CHECKING:
    from cpsim.config.workload import Workload

MOST_CHUNKS = 1 << 20
# How many times shorter the pauses of a warm-up are.
HURRY = 10
# Apache stops accepting connections when all its threads are busy.
SPARE_THREADS = 4
# In centiseconds. Linux converts it to milliseconds in 32 bits, which dilation could overflow.
LONGEST_EXPIRY = (2**31 - 1) // 10
# What one step of pgbench's scale takes, and the most that cpsim will wait for.
SCALE_BYTES, MOST_DATABASE_BYTES = 16 * MIB, 64 * GIB
PACE = frozenset({"timeout", "load", "load_step"})
_PAUSES = PACE | {"connections", "think", "think_sd"}

# A key that does not fit the others, and what to do about it.
Contradiction = tuple[str, str] | None


@dataclass(frozen=True)
class Work:
    table: "Workload"

    # The keys of `[workload]` that it uses, besides `kind` and `setup`.
    keys: ClassVar[frozenset[str]] = frozenset()
    needs_real_guests: ClassVar[bool] = False
    has_swap: ClassVar[bool] = False
    has_web_disk: ClassVar[bool] = False
    # Its anonymous memory comes and goes.
    holds_memory: ClassVar[bool] = False

    @property
    def clients(self) -> int:
        """Each server's connections."""
        return self.table.connections

    @property
    def think_s(self) -> tuple[float, float]:
        """The mean of a client's pause between requests, and its standard deviation."""
        return self.table.think, self.table.think_sd

    @property
    def offered_per_s(self) -> float | None:
        """Of one server at full load, if all were answered at once. None without think time."""
        return self.clients / self.table.think if self.table.think else None

    @property
    def has_data_disk(self) -> bool:
        return False

    @property
    def data_bytes(self) -> int:
        return self.table.size

    @property
    def stated_bytes(self) -> int:
        """Memory that the guest is said to have, and not just asked to use."""
        return 0

    @property
    def priming_requests(self) -> int:
        return 0

    @property
    def swing_s(self) -> float | None:
        """The time after which its demand repeats; None if that is constant."""
        return None

    @property
    def writeback_delay_s(self) -> float | None:
        return None

    @property
    def copied_folder(self) -> str:
        """What its data disk starts with."""
        return ""

    @property
    def stock_data(self) -> StockDisk | None:
        """What that disk is a copy of."""
        return None

    def in_words(self) -> str:
        raise NotImplementedError

    def contradiction(self) -> Contradiction:
        return None

    def web_server(self) -> Mapping[str, object]:
        """For linux-guest/rootfs/overlay/etc/init.d/apache."""
        return {}

    def variables(self) -> Mapping[str, str]:
        """For linux-guest/rootfs/overlay/etc/init.d/workload."""
        return {}

    def arguments(self, seed: int) -> tuple[object, ...]:
        """Of the guest's `workload` program, if that runs."""
        return ()

    def for_clients(self) -> dict[str, object]:
        """`Work` in cp-sim/control/src/clients.rs."""
        return {"kind": self.table.kind}

    def warm_up(self) -> dict[str, object]:
        """The keys that differ while the load pushes out what priming left."""
        return {"think": self.table.think / HURRY, "think_sd": self.table.think_sd / HURRY}

    def resized(self, factor: float) -> dict[str, object]:
        """The keys that differ for a server with so many times the data and the requests."""
        return {"think": self.table.think / factor, "think_sd": self.table.think_sd / factor}


class Apache(Work):
    keys = _PAUSES | {"files", "file_size", "delivery"}
    has_web_disk = True

    @property
    def priming_requests(self) -> int:
        return self.table.files

    def in_words(self) -> str:
        return f"Apache on {self.table.files} files of {format_size(self.table.file_size)}"

    def web_server(self) -> Mapping[str, object]:
        return {"apache": self.table.delivery, "threads": self.clients + SPARE_THREADS}

    def resized(self, factor: float) -> dict[str, object]:
        return super().resized(factor) | {"files": max(1, round(self.table.files * factor))}


class _Chunked(Work):
    """A request works on one chunk of the data, which is `step` long."""

    has_swap = True
    memory: ClassVar[str] = "anonymous"

    @property
    def chunks(self) -> int:
        return self.table.size // self.table.step

    @property
    def alike_chunks(self) -> int:
        return round(self.table.alike * self.chunks) if "alike" in self.keys else 0

    @property
    def priming_requests(self) -> int:
        return self.chunks

    def contradiction(self) -> Contradiction:
        size, step = format_size(self.table.size), format_size(self.table.step)
        if not self.chunks:
            return "step", f"{step} is more than the size, {size}; lower it"
        if self.chunks > MOST_CHUNKS:
            return "step", f"{step} cuts {size} into more than {MOST_CHUNKS} parts; raise it"
        return None

    def arguments(self, seed: int) -> tuple[object, ...]:
        return self.memory, seed, self.chunks, self.table.step, self.alike_chunks

    def for_clients(self) -> dict[str, object]:
        data = {"count": self.chunks, "bytes": self.table.step, "alike": self.alike_chunks}
        return {"kind": self.table.kind, "data": data}

    def resized(self, factor: float) -> dict[str, object]:
        size = max(self.clients, round(self.chunks * factor)) * self.table.step
        least = min(size, round(self.table.min_size * factor))
        return super().resized(factor) | {"size": size, "min_size": least}


class Memknobs(_Chunked):
    keys = _PAUSES | {"size", "step", "alike", "period", "min_size"}
    holds_memory = True

    @property
    def swing_s(self) -> float | None:
        return self.table.period if self.table.min_size < self.table.size else None

    def in_words(self) -> str:
        least, size = format_size(self.table.min_size), format_size(self.table.size)
        return f"memknobs on {least} to {size} every {self.table.period:g} s"

    def contradiction(self) -> Contradiction:
        size, step = format_size(self.table.size), format_size(self.table.step)
        if found := super().contradiction():
            return found
        if self.table.min_size > self.table.size:
            return "min_size", f"{format_size(self.table.min_size)} is more than the size, {size}"
        if self.clients > self.chunks:
            return "connections", f"{size} has only {self.chunks} steps of {step} to share out"
        return None

    def for_clients(self) -> dict[str, object]:
        least = self.table.min_size // self.table.step
        return super().for_clients() | {"least_chunks": least, "period_s": self.table.period}


class Cycle(_Chunked):
    keys = PACE | {"size", "step", "alike", "period", "duty", "duty_spread"}
    holds_memory = True
    # Its steps follow one another without a pause.
    clients, offered_per_s, priming_requests = 1, None, 0

    @property
    def swing_s(self) -> float:
        return self.table.period

    def in_words(self) -> str:
        size, duty = format_size(self.table.size), self.table.duty
        return f"cycle on {size}, held for {duty:.0%} of every {self.swing_s:g} s"

    def for_clients(self) -> dict[str, object]:
        duty = {"duty": self.table.duty, "duty_spread": self.table.duty_spread}
        return super().for_clients() | duty | {"period_s": self.swing_s}

    def warm_up(self) -> dict[str, object]:
        """It rests, because the load that follows must find its memory untouched."""
        return {"load": (0.0,)}


class Dirty(_Chunked):
    keys = _PAUSES | {"size", "step", "writes", "dirty_limit", "dirty_expiry"}
    has_data_disk = True
    memory = "file"

    @property
    def writeback_delay_s(self) -> float:
        return self.table.dirty_expiry

    def in_words(self) -> str:
        size = format_size(self.table.size)
        return f"dirty on a file of {size} with {self.table.writes:.0%} updates"

    def variables(self) -> Mapping[str, str]:
        expiry = min(round(100 * self.writeback_delay_s), LONGEST_EXPIRY)
        return {"DIRTY": str(round(100 * self.table.dirty_limit)), "EXPIRY": str(expiry)}

    def for_clients(self) -> dict[str, object]:
        limits = {"dirty_limit": self.table.dirty_limit, "dirty_expiry_s": self.writeback_delay_s}
        return super().for_clients() | limits | {"writes": self.table.writes}


class Postgres(Work):
    keys = _PAUSES | {"size", "buffers", "writes"}
    has_swap = has_data_disk = True

    @property
    def scale(self) -> int:
        return self.table.size // SCALE_BYTES

    @property
    def stock_data(self) -> StockDisk:
        return StockDisk("database", self.scale)

    @property
    def priming_requests(self) -> int:
        return self.table.size // MIB

    def in_words(self) -> str:
        size, buffers = format_size(self.table.size), format_size(self.table.buffers)
        return f"PostgreSQL on {size} with {buffers} of buffers and {self.table.writes:.0%} updates"

    def contradiction(self) -> Contradiction:
        if self.table.size % SCALE_BYTES or self.table.size > MOST_DATABASE_BYTES:
            step, most = format_size(SCALE_BYTES), format_size(MOST_DATABASE_BYTES)
            return "size", f"a database is a multiple of {step}, up to {most}"
        return None

    def arguments(self, seed: int) -> tuple[object, ...]:
        updates = round(1000 * self.table.writes)
        settings = (
            self.scale,
            self.table.buffers // KIB,
            self.clients,
            1000 - updates,
            updates,
            seed,
        )
        script = "exec chroot . /bin/sh /cpsim/start.sh " + " ".join(map(str, settings))
        return "postgres", script, self.priming_requests, self.clients

    def for_clients(self) -> dict[str, object]:
        data = {"count": self.priming_requests, "bytes": MIB, "alike": 0}
        mix = {"buffer_bytes": self.table.buffers, "writes": self.table.writes}
        return super().for_clients() | {"data": data} | mix

    def resized(self, factor: float) -> dict[str, object]:
        size = max(1, round(self.scale * factor)) * SCALE_BYTES
        buffers = max(MIB, round(self.table.buffers * factor))
        return super().resized(factor) | {"size": size, "buffers": buffers}


class Command(Work):
    keys = _PAUSES | {"size", "command", "expect", "directory"}
    needs_real_guests = has_swap = has_data_disk = True

    @property
    def copied_folder(self) -> str:
        return self.table.directory

    def in_words(self) -> str:
        return "a command"

    def contradiction(self) -> Contradiction:
        if not self.table.command.strip():
            return "command", 'kind "command" needs one, as in command = "sort /etc/passwd"'
        return None

    def arguments(self, seed: int) -> tuple[object, ...]:
        return "command", self.table.command, self.table.expect


class Idle(Work):
    clients, offered_per_s = 0, 0.0

    def in_words(self) -> str:
        return "nothing"

    def for_clients(self) -> dict[str, object]:
        return {"kind": "apache"}  # Any kind would do, since there are no clients.
