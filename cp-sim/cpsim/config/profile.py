"""Workload kind `profile`: a guest as an engineer can know it, by the sizes of its memory."""

from collections.abc import Mapping

from cpbase.units import format_size
from cpsim.config.work import HURRY, LONGEST_EXPIRY, MOST_CHUNKS, PACE, Contradiction, Work

PARTS = ("anonymous", "clean", "dirty", "free")
# As in cp-sim/model/src/linux/workload.rs.
DIRTY_LIMIT_PERCENT = 80
# Of a pause, so that clients do not fall into step.
SPREAD = 0.1


class Profile(Work):
    keys = frozenset(
        {*PACE, *PARTS, *(f"{part}_busy" for part in PARTS)}
        | {"rate", "cpu", "connections", "step", "writes", "dirty_expiry"}
    )
    has_swap = True

    def chunks(self, part: str) -> int:
        """There is always an anonymous one, so that a request has something to do."""
        size: int = getattr(self.table, part)
        return max(round(size / self.table.step), part == "anonymous")

    def busy_chunks(self, part: str) -> int:
        share: float = getattr(self.table, f"{part}_busy")
        return round(share * self.chunks(part))

    @property
    def file_chunks(self) -> int:
        return self.chunks("clean") + self.chunks("dirty")

    @property
    def think_s(self) -> tuple[float, float]:
        pause_s = max(0.0, self.clients - self.table.cpu) / self.table.rate
        return pause_s, SPREAD * pause_s

    @property
    def offered_per_s(self) -> float:
        return self.table.rate

    @property
    def has_data_disk(self) -> bool:
        return self.file_chunks > 0

    @property
    def data_bytes(self) -> int:
        return self.file_chunks * self.table.step

    @property
    def stated_bytes(self) -> int:
        return sum(getattr(self.table, part) for part in PARTS)

    @property
    def priming_requests(self) -> int:
        return sum(map(self.chunks, PARTS)) + 1

    @property
    def writeback_delay_s(self) -> float | None:
        return self.table.dirty_expiry if self.chunks("dirty") else None

    def in_words(self) -> str:
        sizes = (f"{format_size(size)} {p}" for p in PARTS if (size := getattr(self.table, p)))
        return f"a profile of {', '.join(sizes)} at {self.table.rate:g} requests a second"

    def contradiction(self) -> Contradiction:
        step = format_size(self.table.step)
        if not self.stated_bytes:
            return "anonymous", 'kind "profile" needs the sizes of its memory, as in "200M"'
        if self.priming_requests > MOST_CHUNKS + 1:
            return "step", f"{step} cuts the memory into more than {MOST_CHUNKS} parts; raise it"
        for part in PARTS:
            if 0 < getattr(self.table, part) <= self.table.step / 2:
                return part, f"it is less than one step of {step}; lower step, or make it 0"
        if self.table.cpu > self.clients:
            return "cpu", f"{self.clients} connections cannot keep it so busy; raise connections"
        return None

    def variables(self) -> Mapping[str, str]:
        if not (delay_s := self.writeback_delay_s):
            return {}
        expiry = min(round(100 * delay_s), LONGEST_EXPIRY)
        return {"DIRTY": str(DIRTY_LIMIT_PERCENT), "EXPIRY": str(expiry)}

    def arguments(self, seed: int) -> tuple[object, ...]:
        anonymous = self.chunks("anonymous") + self.chunks("free")
        return "profile", seed, anonymous, self.table.step, self.file_chunks

    def for_clients(self) -> dict[str, object]:
        parts = {p: {"chunks": self.chunks(p), "busy": self.busy_chunks(p)} for p in PARTS}
        return {
            "kind": "profile",
            "chunk_bytes": self.table.step,
            "writes": self.table.writes,
            "dirty_expiry_s": self.table.dirty_expiry,
            "cpu_us": round(1e6 * self.table.cpu / self.table.rate),
            **parts,
        }

    def warm_up(self) -> dict[str, object]:
        return {"rate": self.table.rate * HURRY, "cpu": 0.0}

    def resized(self, factor: float) -> dict[str, object]:
        sizes = {part: round(getattr(self.table, part) * factor) for part in PARTS}
        return {**sizes, "rate": self.table.rate * factor, "cpu": self.table.cpu * factor}
