"""An experiment file. The defaults are those of IBM's Apache study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from cpsim.config.document import Document
from cpsim.config.hardware import STUDY_STORAGE, Disks, System
from cpsim.config.modes import Mode
from cpsim.config.units import GIB, MIB, format_size
from cpsim.config.values import ANY_CASE, Count, LongTime, ModeName, Size, Table, Time, size_between
from cpsim.system.spec import MIN_LINUX_BYTES

STUDY_PROCESSORS = 4


class Servers(Table):
    count: Count = Field(default=64, ge=1, le=999)
    storage: Annotated[Size, size_between(format_size(MIN_LINUX_BYTES), "1T", granule=MIB)] = (
        1 * GIB
    )
    cpus: Count = Field(default=1, ge=1, le=64)

    @property
    def userids(self) -> list[str]:
        return [f"LINUX{number:02}" for number in range(1, self.count + 1)]


class Workload(Table):
    kind: Annotated[Literal["apache"], ANY_CASE] = "apache"
    files: Count = Field(default=1200, ge=1, le=1_000_000)
    file_size: Annotated[Size, size_between("1B", "1G", granule=1)] = 1 * MIB
    connections: Count = Field(default=2, ge=1, le=256)
    think: Time = Field(default=0.620, le=3600)
    think_sd: Time = Field(default=0.050, le=3600)
    timeout: LongTime = Field(default=30.0, gt=0)
    delivery: Annotated[Literal["sendfile", "mmap"], ANY_CASE] = "sendfile"


class Vmrm(Table):
    floor: Annotated[Size, size_between("0", "1T")] = 64 * MIB
    interval: LongTime = Field(default=30.0, gt=0)
    overask: Count = Field(default=0, ge=0, le=1000)


class Run(Table):
    mode: ModeName = Mode.parse("cmma")
    measure: LongTime = Field(default=120.0, gt=0)
    settle: LongTime = Field(default=600.0, ge=0)
    seed: Count = Field(default=1, ge=0, lt=1 << 63)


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
    vmrm: Vmrm = Vmrm()
    run: Run = Run()
    model: Model = Field(default=Model(), validate_default=True)

    @field_validator("disks", "model")
    @classmethod
    def _scale(cls, table: Disks | Model, info: ValidationInfo) -> Disks | Model:
        system = info.data.get("system")
        return table.scaled_to(system.storage) if system else table

    def with_mode(self, mode: Mode) -> Self:
        return self.model_copy(update={"run": self.run.model_copy(update={"mode": mode})})

    def server_storage(self) -> int:
        """What each server is defined with: under partitioning, its share of real storage."""
        if not self.run.mode.partition:
            return self.servers.storage
        share = self.system.storage // self.servers.count
        return min(self.servers.storage, share - share % MIB)

    def resolved(self) -> dict[str, Any]:
        """Every key with its value, ready for JSON. `model_validate` reads it back."""
        return self.model_dump(mode="json")


def load_experiment(path: Path, overrides: Sequence[str] = ()) -> Experiment:
    """Reads the file and applies each `KEY=VALUE`. Raises `InputError` naming every fault."""
    return Document.read(path, overrides).validate(Experiment)
