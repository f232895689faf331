"""What VMRM is told to do. It takes this as one JSON document."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from cpbase.units import MIB
from vmrm.decision import BalloonKind, PolicyName

# MOM gets a guest's counts from one of these: as totals from libvirt, and for a second from vdsm.
Interface = Literal["libvirt", "vdsm"]


@dataclass(frozen=True)
class ManagedGuests:
    """Which policy moves which balloon, for a user id or a prefix that ends in `*`."""

    pattern: str
    policy: PolicyName
    balloon: BalloonKind


@dataclass(frozen=True)
class KsmSpec:
    """How to tune the page scanner: by ksmtuned's rules, unless the controls are fixed."""

    scale: int = 1
    conf: str | None = None
    interval_s: float | None = None  # None: KSM_MONITOR_INTERVAL
    fixed: tuple[int, int] | None = None  # pages_to_scan and sleep_millisecs


@dataclass(frozen=True)
class VmrmSpec:
    # As in NOTIFY MEMORY. Of these users, the first entry of `guests` that matches one counts.
    notify: tuple[str, ...] = ("*",)
    guests: tuple[ManagedGuests, ...] = ()
    floor_bytes: int = 64 * MIB
    interval_s: float = 30.0
    overask: int = 0
    # How far `interval_s` and the load have been stretched.
    dilation: float = 1.0
    # What a guest's kernel parameters leave Linux, if that is less than its storage.
    usable_pages: Mapping[str, int] = field(default_factory=dict)
    policy_paths: tuple[str, ...] = ()  # None given: the shipped MOM policy
    history: int = 10
    interface: Interface = "libvirt"
    ksm: KsmSpec | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        fields = json.loads(path.read_bytes())
        fields["guests"] = tuple(ManagedGuests(**each) for each in fields["guests"])
        fields["ksm"] = fields["ksm"] and KsmSpec(**fields["ksm"])
        return cls(**fields)
