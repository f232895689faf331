"""The `[workload]` table: what the servers do, and how hard their clients drive them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from cpbase.units import MIB
from cpsim.config.installation import located
from cpsim.config.profile import Profile
from cpsim.config.values import (
    ANY_CASE,
    SLOWS,
    Count,
    Factor,
    LongTime,
    Portion,
    Share,
    Size,
    Table,
    Time,
    size_between,
)
from cpsim.config.work import (
    Apache,
    Command,
    Contradiction,
    Cycle,
    Dirty,
    Idle,
    Memknobs,
    Postgres,
    Work,
)

LONGEST_TEXT = 4096
KINDS: dict[str, type[Work]] = {
    kind.__name__.lower(): kind
    for kind in (Apache, Memknobs, Cycle, Dirty, Postgres, Profile, Command, Idle)
}
Amount = Annotated[Size, size_between("0", "1T")]


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"cannot be {name[:40]!r}; use one of {', '.join(KINDS)}")
    return name


def _fits_an_argument(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character; remove that")
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"it is longer than {LONGEST_TEXT} characters; use a file in directory")
    return text


Script = Annotated[str, AfterValidator(_fits_an_argument)]


class Workload(Table):
    kind: Annotated[str, ANY_CASE, AfterValidator(_known_kind)] = "apache"
    files: Count = Field(default=1200, ge=1, le=1_000_000)
    file_size: Annotated[Size, size_between("1B", "1G", granule=1)] = 1 * MIB
    connections: Count = Field(default=2, ge=1, le=256)
    think: Time = Field(default=0.620, le=3600)
    think_sd: Time = Field(default=0.050, le=3600)
    timeout: LongTime = Field(default=30.0, gt=0)
    delivery: Annotated[Literal["sendfile", "mmap"], ANY_CASE] = "sendfile"
    load: tuple[Share, ...] = Field(default=(1.0,), max_length=1000)
    load_step: LongTime = Field(default=60.0, ge=0.1)
    size: Annotated[Size, size_between("4K", "1T")] = 64 * MIB
    min_size: Annotated[Size, size_between("0", "1T")] = 0
    step: Annotated[Size, size_between("4K", "64M")] = 1 * MIB
    period: LongTime = Field(default=60.0, ge=0.1)
    duty: Share = 0.5
    duty_spread: Share = 0.1
    alike: Share = 0.0
    writes: Share = 0.5
    dirty_limit: Share = 0.8
    dirty_expiry: LongTime = Field(default=30.0, ge=1)
    buffers: Annotated[Size, size_between("1M", "64G")] = 16 * MIB
    anonymous: Amount = 0
    clean: Amount = 0
    dirty: Amount = 0
    free: Amount = 0
    anonymous_busy: Share = 0.3
    clean_busy: Share = 0.2
    dirty_busy: Share = 1.0
    free_busy: Share = 0.0
    rate: Annotated[Factor, SLOWS] = Field(default=10.0, ge=0.001, le=1_000_000)
    cpu: Annotated[Portion, SLOWS] = 0.0
    command: Script = ""
    setup: Script = ""
    expect: Script = ""
    directory: Script = ""

    @field_validator("load", mode="before")
    @classmethod
    def _one_level_is_a_list(cls, value: object) -> object:
        if value == []:
            raise ValueError("it is empty; list a share for each step, as in [1, 0.25]")
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("directory")
    @classmethod
    def _locate(cls, text: str, info: ValidationInfo) -> str:
        return text and located(text, info)

    @property
    def work(self) -> Work:
        return KINDS[self.kind](self)

    @property
    def round_s(self) -> float | None:
        """The time after which the demand repeats; None if it is constant."""
        rounds = [swing_s] if (swing_s := self.work.swing_s) else []
        if len(set(self.load)) > 1 and self.work.clients:
            rounds.append(len(self.load) * self.load_step)
        return max(rounds, default=None)

    def changed_by(self, other: "Workload") -> Self:
        """With the keys that `other` was given."""
        return self.model_copy(update={key: getattr(other, key) for key in other.model_fields_set})

    def contradiction(self) -> Contradiction:
        if self.command and "kind" not in self.model_fields_set:
            return "command", 'Apache would not run it; add kind = "command"'
        return self.work.contradiction()
