"""What later commands need to know about a system that another command started."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from cpbase.files import write_whole
from cpsim.spec import GuestSpec, SystemSpec


class GuestKind(StrEnum):
    BUILT_ROOT = "built-root"  # runs the exec agent
    OWN_LINUX = "own-linux"  # may run it
    FROM_DISK = "from-disk"  # may too, and is slow to boot
    BARE_METAL = "bare-metal"
    MODELLED = "modelled"

    @classmethod
    def of(cls, guest: GuestSpec, spec: SystemSpec) -> "GuestKind":
        if spec.model:
            return cls.MODELLED
        if guest.bare_metal:
            return cls.BARE_METAL
        if guest.ipl:
            return cls.FROM_DISK
        return cls.BUILT_ROOT if guest.built_root and guest.network else cls.OWN_LINUX


@dataclass(frozen=True)
class Manifest:
    cp_pid: int
    log_directory: str
    guests: dict[str, GuestKind]
    writers: list[str]  # the guests that have a writable disk

    def write(self, path: Path) -> None:
        write_whole(path, json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> Self:
        fields = json.loads(path.read_text())
        guests = {userid: GuestKind(kind) for userid, kind in fields["guests"].items()}
        return cls(fields["cp_pid"], fields["log_directory"], guests, fields["writers"])
