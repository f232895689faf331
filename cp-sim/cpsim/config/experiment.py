"""An experiment file. The defaults are those of IBM's Apache study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from cpsim.config.document import Document, fault_at
from cpsim.config.hardware import STUDY_STORAGE, Disks, System
from cpsim.config.kinds import refuse_other_kind
from cpsim.config.management import Ksm, Vmrm
from cpsim.config.modes import Mode
from cpsim.config.servers import (
    MOST_SERVERS,
    Group,
    GroupName,
    ServerGroup,
    Servers,
    userids_from,
)
from cpsim.config.units import MIB
from cpsim.config.values import (
    ANY_CASE,
    Count,
    Factor,
    LongTime,
    ModeName,
    Table,
)
from cpsim.config.workload import Workload

STUDY_PROCESSORS = 4
MOST_DILATION = 60


class Run(Table):
    mode: ModeName = Mode.parse("cmma")
    # A result gives its length in hundredths of a second, and rates divide by that.
    measure: LongTime = Field(default=120.0, ge=0.01)
    settle: LongTime = Field(default=6 * 3600.0, ge=0)
    saved_system: bool = True
    seed: Count = Field(default=1, ge=0, lt=1 << 63)
    dilation: Factor = Field(default=1.0, ge=1, le=MOST_DILATION)
    prime: Annotated[Literal["requests", "guest"], ANY_CASE] = "requests"


class Model(Table):
    """The machine that the model engine imitates."""

    machine: Annotated[Literal["z9", "z990"], ANY_CASE] = "z9"
    processors: Count = Field(default=STUDY_PROCESSORS, ge=1, le=4096)

    def scaled_to(self, storage: int) -> Self:
        """By default, a machine several times the study's size has processors to match."""
        if "processors" in self.model_fields_set:
            return self
        processors = STUDY_PROCESSORS * max(1, storage // STUDY_STORAGE)
        return self.model_copy(update={"processors": min(processors, 4096)})


class Experiment(Table):
    """Sizes are in bytes and times in seconds."""

    system: System = System()
    disks: Disks = Field(default=Disks(), validate_default=True)
    servers: Servers = Servers()
    workload: Workload = Workload()
    groups: dict[GroupName, Group] = Field(default={})
    vmrm: Vmrm = Vmrm()
    ksm: Ksm = Ksm()
    run: Run = Run()
    model: Model = Field(default=Model(), validate_default=True)

    @field_validator("disks", "model")
    @classmethod
    def _scale(cls, table: Disks | Model, info: ValidationInfo) -> Disks | Model:
        system = info.data.get("system")
        return table.scaled_to(system.storage) if system else table

    @field_validator("groups")
    @classmethod
    def _inherit(cls, groups: dict[str, Group], info: ValidationInfo) -> dict[str, Group]:
        servers = info.data.get("servers", Servers())
        workload = info.data.get("workload", Workload())
        return {name: group.completed(servers, workload) for name, group in groups.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (count := sum(group.count for group in self.groups.values())) > MOST_SERVERS:
            problem = f"they have {count} servers, and the limit is {MOST_SERVERS}; lower a count"
            raise fault_at(("groups",), problem)
        workloads = {("groups", name, "workload"): g.workload for name, g in self.groups.items()}
        for table, workload in workloads.items() or [(("workload",), self.workload)]:
            if found := workload.contradiction():
                raise fault_at((*table, found[0]), found[1])
        return self

    def __hash__(self) -> int:
        return hash((self.system, self.servers, self.workload, self.run, *self.groups.items()))

    def server_groups(self) -> list[ServerGroup]:
        """In the order of the file, which is that of the user ids."""
        groups = self.groups or {"servers": Group().completed(self.servers, self.workload)}
        share = self.system.storage // sum(group.count for group in groups.values()) // MIB * MIB
        found, first = [], 1
        for name, group in groups.items():
            mode, workload = group.mode_under(self.run.mode), group.workload
            storage = min(group.storage, share) if mode.partition else group.storage
            usual_swap = 0 if workload.kind == "apache" else group.storage
            swap = usual_swap if group.swap is None else group.swap
            userids = userids_from(first, group.count)
            found.append(ServerGroup(name, userids, storage, group.cpus, swap, mode, workload))
            first += group.count
        return found

    @property
    def userids(self) -> list[str]:
        return [userid for group in self.server_groups() for userid in group.userids]

    def with_mode(self, mode: Mode) -> Self:
        return self.model_copy(update={"run": self.run.model_copy(update={"mode": mode})})

    def with_dilation(self, dilation: float) -> Self:
        return self.model_copy(update={"run": self.run.model_copy(update={"dilation": dilation})})

    def server_storage(self) -> int:
        """What the smallest server is defined with."""
        return min(group.storage for group in self.server_groups())

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, ready for JSON. `model_validate` reads it back."""
        return self.model_dump(mode="json")


def load_experiment(path: Path, overrides: Sequence[str] = ()) -> Experiment:
    """Reads the file and applies each `KEY=VALUE`. Raises `InputError` naming every fault."""
    refuse_other_kind(Path(path), "experiment")
    return Document.read(path, overrides).validate(Experiment)
