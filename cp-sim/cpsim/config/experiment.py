"""An experiment, which a system file is too. The defaults are those of IBM's Apache study."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from cpbase.units import GIB, MIB
from cpsim.config.document import fault_at
from cpsim.config.hardware import STUDY_STORAGE, Disks, System
from cpsim.config.installation import (
    Boot,
    DirectoryTable,
    File,
    IplTarget,
    Machine,
    Name,
    UserTable,
)
from cpsim.config.management import Cpuplugd, Ksm, Vmrm
from cpsim.config.modes import Mode
from cpsim.config.servers import MOST_SERVERS, Group, GroupName, ServerGroup, Servers
from cpsim.config.values import ANY_CASE, Count, Factor, LongTime, ModeName, Table
from cpsim.config.workload import Workload
from cpsim.spec import MIN_LINUX_BYTES, MIN_SLES10_BYTES
from cpsim.types import EngineName

STUDY_PROCESSORS = 4
MOST_DILATION = 60
SEEDS = 1 << 63
CLIENT_STORAGE = GIB


class Run(Table):
    mode: ModeName = Mode.parse("cmma")
    # A result gives its length in hundredths of a second, and rates divide by that.
    measure: LongTime = Field(default=120.0, ge=0.01)
    settle: LongTime = Field(default=6 * 3600.0, ge=0)
    wait: LongTime = Field(default=0.0, ge=0)
    saved_system: bool = True
    seed: Count = Field(default=1, ge=0, lt=SEEDS)
    dilation: Factor = Field(default=1.0, ge=1, le=MOST_DILATION)
    prime: Annotated[Literal["requests", "guest"], ANY_CASE] = "requests"


class Model(Table):
    """The machine that the model engine imitates."""

    machine: Annotated[Literal["z9", "z990", "z16"], ANY_CASE] = "z9"
    processors: Count = Field(default=STUDY_PROCESSORS, ge=1, le=4096)
    linux: Annotated[Literal["cpsim", "sles10"], ANY_CASE] = "cpsim"
    # Guests of the same system that receive what Apache sends.
    clients: Count = Field(default=0, ge=0, le=99)

    def scaled_to(self, system: System) -> Self:
        """By default, a machine several times the study's size has processors to match."""
        processors = STUDY_PROCESSORS * max(1, system.storage // STUDY_STORAGE)
        return self.with_defaults(processors=min(processors, 4096))


def _ranges(value: object, key: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, str]]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _ranges(inner, (*key, name))
    elif isinstance(value, list | tuple) and len(value) == 2:
        yield ".".join(key), (str(value[0]), str(value[1]))
    else:
        raise ValueError(
            f'{".".join(key)} needs its kindest and harshest value, as in ["5%", "60%"]'
        )


class Experiment(Table):
    """Sizes are in bytes and times in seconds."""

    system: System = System()
    disks: Disks = Field(default=Disks(), validate_default=True)
    servers: Servers = Servers()
    workload: Workload = Workload()
    groups: dict[GroupName, Group] = Field(default={})
    vmrm: Vmrm = Vmrm()
    ksm: Ksm = Ksm()
    cpuplugd: Cpuplugd = Cpuplugd()
    run: Run = Run()
    model: Model = Field(default=Model(), validate_default=True)
    directory: DirectoryTable | None = None
    volumes: dict[Name, File] = Field(default={})
    ipl: dict[IplTarget, Boot] = Field(default={})
    users: dict[Name, UserTable] = Field(default={})
    # By dotted key, the kindest and the harshest value of what was not measured.
    assumed: dict[str, tuple[str, str]] = Field(default={})

    @field_validator("disks", "model")
    @classmethod
    def _scale(cls, table: Disks | Model, info: ValidationInfo) -> Disks | Model:
        system = info.data.get("system")
        return table.scaled_to(system) if system else table

    @field_validator("assumed", mode="before")
    @classmethod
    def _by_dotted_key(cls, table: object) -> object:
        return dict(_ranges(table, ())) if isinstance(table, dict) else table

    @field_validator("groups")
    @classmethod
    def _inherit(cls, groups: dict[str, Group], info: ValidationInfo) -> dict[str, Group]:
        servers = info.data.get("servers", Servers())
        workload = info.data.get("workload", Workload())
        return {name: group.completed(servers, workload) for name, group in groups.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        total = 0 if self.directory else sum(group.count for group in self.groups.values())
        if total > MOST_SERVERS:
            problem = f"they have {total} servers, and the limit is {MOST_SERVERS}; lower a count"
            raise fault_at(("groups",), problem)
        workloads = {("groups", name, "workload"): g.workload for name, g in self.groups.items()}
        for table, workload in workloads.items() or [(("workload",), self.workload)]:
            if found := workload.contradiction():
                raise fault_at((*table, found[0]), found[1])
        return self

    def __hash__(self) -> int:
        return hash((self.system, self.servers, self.workload, self.run, *self.groups.items()))

    def server_groups(self) -> list[ServerGroup]:
        """Those who log on, in the order of the file."""
        groups = self.groups or {"servers": Group().completed(self.servers, self.workload)}
        found, numbers = [], count(1)
        for name, group in groups.items():
            if self.directory:
                machines = {
                    userid: machine
                    for userid, machine in self.directory.guests.items()
                    if group.names(userid) or not (group.users or self.group_naming(userid))
                }
            else:
                alike = Machine(storage=group.storage, cpus=group.cpus)
                machines = {f"LINUX{n:02}": alike for n in islice(numbers, group.count)}
            mode = group.mode.within(self.run.mode) if group.mode else self.run.mode
            found.append(ServerGroup(name, group, machines, mode))
        return found

    def group_naming(self, userid: str) -> str | None:
        return next((name for name, group in self.groups.items() if group.names(userid)), None)

    @property
    def userids(self) -> list[str]:
        return [userid for group in self.server_groups() for userid in group.machines]

    @property
    def partition_bytes(self) -> int | None:
        """The most storage that the mode lets a guest have."""
        share = self.system.storage // max(1, len(self.userids)) // MIB * MIB
        return share if self.run.mode.partition else None

    def storage_by_user(self) -> dict[str, int]:
        limit = self.partition_bytes
        return {
            userid: machine.storage if limit is None else min(machine.storage, limit)
            for group in self.server_groups()
            for userid, machine in group.machines.items()
        }

    def client_storage(self, engine: EngineName) -> dict[str, int]:
        """By user id. Live clients run on the host."""
        clients = self.model.clients if engine == "model" else 0
        return {f"CLIENT{number:02}": CLIENT_STORAGE for number in range(1, clients + 1)}

    def least_storage(self, engine: EngineName) -> int:
        """In which a guest boots."""
        is_sles = engine == "model" and self.model.linux == "sles10"
        return MIN_SLES10_BYTES if is_sles else MIN_LINUX_BYTES

    def with_mode(self, mode: Mode) -> Self:
        return self.model_copy(update={"run": self.run.model_copy(update={"mode": mode})})

    def with_dilation(self, dilation: float) -> Self:
        return self.model_copy(update={"run": self.run.model_copy(update={"dilation": dilation})})

    def with_later_seed(self, later: int) -> Self:
        seed = (self.run.seed + later) % SEEDS
        return self.model_copy(update={"run": self.run.model_copy(update={"seed": seed})})

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, ready for JSON and without passwords."""
        return self.model_dump(mode="json")
