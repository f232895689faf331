"""What the pastes say about a system, each fact with the line that said it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from cpbase.errors import FileError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    # Without the quoting and time stamps before it.
    text: str

    def __str__(self) -> str:
        return f"{self.path.name}:{self.number}"

    def fault(self, problem: str) -> FileError:
        return FileError(self.path, self.number, problem)


@dataclass(frozen=True)
class Fact(Generic[Value]):
    value: Value
    line: Line


@dataclass
class LinuxMemory:
    """One guest's /proc/meminfo or `free`, in bytes and under the names of the first."""

    line: Line
    # Words that may say whose it is, the likeliest first.
    hints: list[str]
    fields: dict[str, int] = field(default_factory=dict)
    # From `free` without its command line, the numbers may be in any of these multiples.
    units: tuple[int, ...] = (1,)

    @property
    def is_meminfo(self) -> bool:
        return "AnonPages" in self.fields


@dataclass
class User:
    """Sizes are in bytes."""

    userid: str
    size: Fact[int] | None = None
    cpus: Fact[int] | None = None
    resident: Fact[int] | None = None
    working_set: Fact[int] | None = None
    instantiated: Fact[int] | None = None
    on_dasd: Fact[int] | None = None
    in_xstor: Fact[int] | None = None
    # In processors.
    load: Fact[float] | None = None
    runs_cms: bool = False
    # By device number.
    virtual_disks: dict[str, Fact[int]] = field(default_factory=dict)
    memory: LinuxMemory | None = None

    @property
    def held(self) -> Fact[int] | None:
        """What CP keeps of it anywhere."""
        parts = [part for part in (self.resident, self.on_dasd, self.in_xstor) if part]
        if self.instantiated or not parts:
            return self.instantiated
        return Fact(sum(part.value for part in parts), parts[0].line)


@dataclass
class Snapshot:
    real_storage: Fact[int] | None = None
    # `STORAGE = size` alone, which is also what a class G user sees of itself.
    unsure_storage: list[Fact[int]] = field(default_factory=list)
    xstor: Fact[int] | None = None
    paging: Fact[int] | None = None
    paging_volumes: Fact[int] | None = None
    processors: Fact[int] | None = None
    level: Fact[float] | None = None
    level_sign: Fact[float] | None = None
    mdc: Fact[bool] | None = None
    cp_storage: Fact[bool] | None = None
    # The mechanisms that are seen at work.
    mechanisms: dict[str, Line] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)
    memories: list[LinuxMemory] = field(default_factory=list)
    # What was recognised and left out, and why.
    remarks: list[str] = field(default_factory=list)

    def user(self, userid: str) -> User:
        return self.users.setdefault(userid.upper(), User(userid.upper()))
