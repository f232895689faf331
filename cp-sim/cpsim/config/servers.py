"""The `[servers]` table, and the `[groups.NAME]` tables that divide the servers."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from cpbase.units import GIB, MIB, format_size
from cpsim.config.installation import BUSYBOX, Image, Linux, Machine, UserIds
from cpsim.config.modes import Mode
from cpsim.config.values import Count, ModeName, Size, size_between
from cpsim.config.workload import Workload
from cpsim.spec import MAX_CPUS, MIN_LINUX_BYTES
from vmrm.config import matches

MOST_SERVERS = 999


class Servers(Linux):
    count: Count = Field(default=64, ge=1, le=MOST_SERVERS)
    storage: Annotated[Size, size_between(format_size(MIN_LINUX_BYTES), "1T", granule=MIB)] = (
        1 * GIB
    )
    cpus: Count = Field(default=1, ge=1, le=MAX_CPUS)
    image: Image = BUSYBOX
    # None: a swap disk as large as the storage, if the workload needs one.
    swap: Annotated[Size, size_between("0", "1T", granule=MIB)] | None = None
    swap_on_vdisk: bool = False


class Group(Servers):
    """Keys that a group leaves out come from `[servers]`, `[workload]` and `run.mode`."""

    users: UserIds = None
    mode: ModeName | None = None
    workload: Workload = Workload()

    @field_validator("mode")
    @classmethod
    def _only_what_a_guest_decides(cls, mode: Mode | None) -> Mode | None:
        if mode and (words := mode.system_wide):
            raise ValueError(f"{words[0]} applies to the whole system; name it in run.mode")
        return mode

    def completed(self, servers: Servers, workload: Workload) -> "Group":
        inherited = self.with_defaults(**dict(servers))
        return inherited.model_copy(update={"workload": workload.changed_by(self.workload)})

    def names(self, userid: str) -> bool:
        return any(matches(pattern, userid) for pattern in self.users or ())


def _valid_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_-]{1,32}", name):
        raise ValueError("name a group with at most 32 letters, digits, - and _")
    return name


GroupName = Annotated[str, AfterValidator(_valid_name)]


@dataclass(frozen=True)
class ServerGroup:
    """Guests with one mode and workload. An experiment without groups has one, named `servers`."""

    name: str
    table: Group
    # By user id, as they are defined before any partitioning.
    machines: dict[str, Machine]
    mode: Mode

    @property
    def userids(self) -> list[str]:
        return list(self.machines)

    @property
    def workload(self) -> Workload:
        return self.table.workload

    @property
    def clients(self) -> int:
        return len(self.machines) * self.workload.work.clients

    def swap_of(self, userid: str) -> int:
        usual = self.machines[userid].storage if self.workload.work.has_swap else 0
        return usual if self.table.swap is None else self.table.swap
