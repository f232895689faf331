"""What a directory says: its entries as written, and the users that they add up to."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cpbase.units import GIB, format_size
from cpsim.spec import MIN_LINUX_BYTES, VMRM_USERID, Medium

MAX_GUEST_BYTES = 1024 * GIB


@dataclass(frozen=True, slots=True)
class AccessMode:
    access: str
    """R, RR, W, WR, M, MR or MW."""
    lock: Literal["stable", "exclusive"] | None = None


@dataclass(slots=True)
class Minidisk:
    device: int
    mode: AccessMode
    line: int
    volume: str | None
    """None for a disk with no place on a volume, such as a V-DISK."""
    offset_bytes: int
    size_bytes: int | None
    """None: to the end of the volume."""
    medium: Medium = "image"
    cached: bool = True
    anyone_reads: bool = False
    """Its read password is ALL, which is no secret."""
    anyone_writes: bool = False
    anyone_shares: bool = False


@dataclass(frozen=True, slots=True)
class Link:
    device: int
    mode: AccessMode
    line: int
    owner: str
    """`*` stands for the user who links."""
    owner_device: int


@dataclass(frozen=True, slots=True)
class Ipl:
    target: str
    """A device number of four digits, or the name of a saved system such as CMS."""
    is_device: bool
    parm: str
    loadparm: str = ""


@dataclass(frozen=True, slots=True)
class DefinedStorage:
    initial_bytes: int | Literal["maximum"] | None
    """None: as it was."""
    standby_bytes: int | Literal["remainder"] = 0
    reserved_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Pool:
    numbers: range
    profile: str


@dataclass(slots=True)
class Entry:
    """A USER, IDENTITY, PROFILE or SUBCONFIG statement, and those that follow it."""

    kind: str
    name: str
    line: int
    nolog: bool = False
    storage_bytes: int | None = None
    max_storage_bytes: int | None = None
    classes: str | None = None
    machine: str | None = None
    max_cpus: int | None = None
    ipl: Ipl | None = None
    memassist: bool | None = None
    cpu_addresses: set[int] = field(default_factory=set)
    defined_cpu_addresses: set[int] = field(default_factory=set)
    defined_storage: DefinedStorage | None = None
    pool: Pool | None = None
    profiles: list[str] = field(default_factory=list)
    subconfigs: dict[str, str] = field(default_factory=dict)
    """By the name of the system that uses each."""
    disks: dict[int, Minidisk | Link] = field(default_factory=dict)
    last_minidisk: Minidisk | None = None
    commands: list[str] = field(default_factory=list)
    no_effect: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(slots=True)
class User:
    """An entry with its profile and subconfiguration applied."""

    userid: str
    nolog: bool
    storage_bytes: int
    max_storage_bytes: int
    standby_bytes: int
    reserved_bytes: int
    classes: str
    machine: str | None
    cpus: int
    max_cpus: int
    memassist: bool
    ipl: Ipl | None
    profiles: list[str]
    disks: dict[int, Minidisk | Link]
    commands: list[str]
    no_effect: list[str]
    """The names of the statements that were accepted and change nothing here."""

    @property
    def obstacle(self) -> str | None:
        """Why this user cannot run here, if it cannot."""
        if self.nolog:
            return "it is NOLOG"
        if self.userid in (VMRM_USERID, "OPERATOR"):
            return "cpsim supplies this user itself"
        if self.userid == "SYSTEM":
            return "the id SYSTEM is reserved"
        if self.storage_bytes < MIN_LINUX_BYTES:
            size, least = format_size(self.storage_bytes), format_size(MIN_LINUX_BYTES)
            return f"{size} is too small for Linux, which needs {least}"
        if self.storage_bytes > MAX_GUEST_BYTES:
            size, most = format_size(self.storage_bytes), format_size(MAX_GUEST_BYTES)
            return f"{size} is too large; cpsim's limit for one guest is {most}"
        return None


@dataclass(frozen=True)
class Directory:
    path: Path
    users: dict[str, User]
    profiles: list[str]
    systems: list[str]
    """The names that BUILD ON statements use."""
    no_effect: list[str]
    """The statements that belong to no entry, and change nothing here."""
    warnings: list[str]
