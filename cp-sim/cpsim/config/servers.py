"""The `[servers]` table, and the `[groups.NAME]` tables that divide the servers."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from cpsim.config.modes import Mode
from cpsim.config.units import GIB, MIB, format_size
from cpsim.config.values import Count, ModeName, Size, Table, size_between
from cpsim.config.workload import Workload
from cpsim.system.spec import MIN_LINUX_BYTES

MOST_SERVERS = 999
# These act on the whole system, so no group can have them to itself.
SYSTEM_MECHANISMS = frozenset({"partition", "ksm", "mom", "guarded"})
POLICIES = frozenset({"mom", "guarded"})
BALLOONS = frozenset({"cmm1", "balloon"})


def userids_from(first: int, count: int) -> list[str]:
    return [f"LINUX{number:02}" for number in range(first, first + count)]


def mode_of(mechanisms: frozenset[str]) -> Mode:
    return Mode.parse("+".join(sorted(mechanisms)) or "none")


class Servers(Table):
    count: Count = Field(default=64, ge=1, le=MOST_SERVERS)
    storage: Annotated[Size, size_between(format_size(MIN_LINUX_BYTES), "1T", granule=MIB)] = (
        1 * GIB
    )
    cpus: Count = Field(default=1, ge=1, le=64)
    # None: no swap disk for Apache, and one as large as the storage for other workloads.
    swap: Annotated[Size, size_between("0", "1T", granule=MIB)] | None = None

    @property
    def userids(self) -> list[str]:
        return userids_from(1, self.count)


class Group(Servers):
    """Keys that a group leaves out come from `[servers]`, `[workload]` and `run.mode`."""

    mode: ModeName | None = None
    workload: Workload = Workload()

    @field_validator("mode")
    @classmethod
    def _only_what_a_guest_decides(cls, mode: Mode | None) -> Mode | None:
        if mode and (words := mode.mechanisms & SYSTEM_MECHANISMS):
            raise ValueError(f"{min(words)} applies to the whole system; name it in run.mode")
        return mode

    def completed(self, servers: Servers, workload: Workload) -> "Group":
        left_out = Servers.model_fields.keys() - self.model_fields_set
        inherited = {key: getattr(servers, key) for key in left_out}
        return self.model_copy(update={**inherited, "workload": workload.changed_by(self.workload)})

    def mode_under(self, run: Mode) -> Mode:
        """A policy reaches a group with a mode of its own only if that names a balloon."""
        if self.mode is None:
            return run
        own, shared = self.mode.mechanisms, run.mechanisms & SYSTEM_MECHANISMS
        return mode_of(own | (shared if own & BALLOONS else shared - POLICIES))


def _valid_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_-]{1,32}", name):
        raise ValueError("name a group with at most 32 letters, digits, - and _")
    return name


GroupName = Annotated[str, AfterValidator(_valid_name)]


@dataclass(frozen=True)
class ServerGroup:
    """Alike servers as they run. An experiment without groups has one, named `servers`."""

    name: str
    userids: list[str]
    # What each is defined with: under partitioning, at most its share of real storage.
    storage: int
    cpus: int
    swap: int
    mode: Mode
    workload: Workload
