"""What a torture run did and found."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from cpbase.sample import Counters
from cpsim.config.modes import Mode
from cpsim.torture.mechanisms import DEFAULT_MODE

FailureKind = Literal["corruption", "oops", "stall", "error"]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    userid: str
    message: str


@dataclass
class Report:
    seed: int
    inject: str | None
    mode: Mode = DEFAULT_MODE
    seconds: float = 0.0
    ipls: int = 0
    disk_checks: int = 0
    balloon_moves: int = 0
    # Of the guest program, over all its runs.
    bytes_verified: int = 0
    corruptions: int = 0
    operations: Counter[str] = field(default_factory=Counter)
    discards_met: Counter[str] = field(default_factory=Counter)
    # CP's.
    counters: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(("discards", *Counters.__annotations__), 0)
    )
    failures: list[Failure] = field(default_factory=list)
    logs: str | None = None

    @property
    def passed(self) -> bool:
        return not self.failures

    def take_counters(self, counters: Mapping[str, Any]) -> None:
        self.counters = {"discards": counters["stolen_volatile"], **counters}

    def add(self, totals: Mapping[str, Any]) -> None:
        self.bytes_verified += totals["bytes_verified"]
        self.corruptions += totals["corruptions"]
        self.operations.update(totals["operations"])
        self.discards_met.update(totals["discards_met"])

    def document(self) -> dict[str, object]:
        kinds = Counter(failure.kind for failure in self.failures)
        return {
            "passed": self.passed,
            "mode": self.mode.name,
            "seed": self.seed,
            "inject": self.inject,
            "seconds": round(self.seconds, 1),
            "bytes_verified": self.bytes_verified,
            # A guest may not live to send its last totals.
            "corruptions": max(self.corruptions, kinds["corruption"]),
            "oopses": kinds["oops"],
            "stalls": kinds["stall"],
            **self.counters,
            "ipls": self.ipls,
            "disk_checks": self.disk_checks,
            "balloon_moves": self.balloon_moves,
            "discards_met": dict(self.discards_met),
            "operations": dict(self.operations),
            "failures": [asdict(failure) for failure in self.failures],
            "logs": self.logs,
        }

    def lines(self) -> Iterator[str]:
        counts = {name: n for name, n in self.document().items() if type(n) is int}
        del counts["seed"]
        yield from _table(counts)
        if self.discards_met:
            yield "\nDiscards that the guest kernels met, by path:"
            yield from _table(self.discards_met)
        yield ""
        for failure in self.failures:
            yield f"{failure.userid}: {failure.kind}: {failure.message}"
        if self.logs:
            yield f"The logs are in {self.logs}"
        verdict = "PASSED" if self.passed else "FAILED"
        yield f"{verdict} after {self.seconds:.0f} s, mode {self.mode}, seed {self.seed}"


def _table(counts: Mapping[str, object]) -> Iterator[str]:
    for name, count in counts.items():
        yield f"  {name:<22}{count:>18,}"
