"""What any policy decides in one interval. Each `Decision` is a line of the decision log."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from cpbase.sample import Sample

Action = Literal["shrink", "grow", "resend", "hold"]
BalloonKind = Literal["cmm1", "virtio"]
PolicyName = Literal["classic", "mom", "guarded"]


@dataclass(frozen=True)
class GuestDecision:
    userid: str
    action: Action
    target_pages: int
    # What the balloon holds, which lags behind the target.
    actual_pages: int | None
    size_pages: int
    set_by_operator: bool
    reversals: int
    balloon: BalloonKind
    reason: str
    # The limit on resident pages that the guest is to have, and whether CP must be told.
    cap_pages: int | None = None
    cap_changed: bool = False
    # CP's answer, if it did not carry out a command.
    refused: str | None = None


@dataclass(frozen=True)
class KsmDecision:
    run: int
    pages_to_scan: int
    sleep_millisecs: int
    reason: str
    changed: bool = False
    refused: str | None = None


@dataclass(frozen=True)
class Decision:
    time_s: float
    policy: str
    shortage: bool
    reason: str
    pressure_per_s: float
    guests: tuple[GuestDecision, ...] = ()
    # The terms of the formula, for a policy that has one.
    cache_room_pages: int | None = None
    budget_pages: int | None = None
    level_pages: int | None = None
    # Guests wait for enough calm intervals to grow.
    growth_pending: bool = False
    ksm: KsmDecision | None = None
    # Of the MOM policy that decided, and a fault in it or in the files that should replace it.
    policy_sha256: str | None = None
    error: str | None = None
    # What the user should know of, by kind.
    warnings: dict[str, str] = field(default_factory=dict)

    @property
    def messages(self) -> list[GuestDecision]:
        return [guest for guest in self.guests if guest.action != "hold"]


class Policy(Protocol):
    def decide(self, sample: Sample) -> Decision: ...

    def delivered(self, message: GuestDecision) -> None:
        """Notes that CP accepted a target. Any other is sent again in the next interval."""
