"""The `[vmrm]`, `[ksm]` and `[cpuplugd]` tables."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from cpbase.errors import FileError
from cpbase.files import digest_of
from cpsim.config.cpuplugd import USUAL_CONF, CpuplugdConf, load_cpuplugd_conf
from cpsim.config.document import Document, fault_at
from cpsim.config.installation import File, PathText
from cpsim.config.values import ANY_CASE, Count, LongTime, Size, Table, Time, size_between
from vmrm.ksm.conf import load_conf
from vmrm.mom.reader import read_program
from vmrm.settings import Interface, KsmSpec, VmrmSpec

# Linux's own settings.
USUAL_PAGES_TO_SCAN = 100
USUAL_SLEEP_S = 0.020
# Each decision takes a census of every page.
SHORTEST_INTERVAL_S = 0.1
FIXING_KEYS = ("pages_to_scan", "sleep", "stop_after_scans")


class Vmrm(Table):
    config: File | None = None
    floor: Annotated[Size, size_between("0", "1T")] = VmrmSpec.floor_bytes
    interval: LongTime = Field(default=VmrmSpec.interval_s, gt=0)
    overask: Count = Field(default=VmrmSpec.overask, ge=0, le=1000)
    policy: tuple[PathText, ...] | None = Field(default=None, min_length=1)
    history: Count = Field(default=VmrmSpec.history, ge=1, le=1000)
    interface: Annotated[Interface, ANY_CASE] = VmrmSpec.interface
    # Filled in, so that a result says which text ran and not only where it was.
    policy_sha256: str | None = None

    @field_validator("policy", mode="before")
    @classmethod
    def _one_path_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _read_policy(self, info: ValidationInfo) -> Self:
        if not isinstance(info.context, Document):
            return self
        if self.interval < SHORTEST_INTERVAL_S:
            raise fault_at(("interval",), "VMRM cannot decide so often; use at least 100ms")
        try:
            program = read_program(self.policy_paths) if self.policy else None
        except FileError as error:
            raise fault_at(("policy",), str(error)) from None
        return self.model_copy(update={"policy_sha256": program.sha256 if program else None})

    @property
    def policy_paths(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.policy or ()))


class Ksm(Table):
    tuning: Annotated[Literal["ksmtuned", "fixed"] | None, ANY_CASE] = None
    conf: PathText | None = None
    interval: LongTime | None = None
    scale: Count = Field(default=1, ge=1, le=10_000)
    pages_to_scan: Annotated[Count, Field(ge=1, le=1_000_000)] | None = None
    sleep: Annotated[Time, Field(le=3600)] | None = None
    stop_after_scans: Annotated[Count, Field(ge=1, le=1000)] | None = None
    # Of the values that `conf` gives.
    conf_sha256: str | None = None

    @model_validator(mode="after")
    def _read_conf(self, info: ValidationInfo) -> Self:
        if self.fixed and (self.tuning == "ksmtuned" or self.conf or self.interval is not None):
            key = next(k for k in (*FIXING_KEYS, "tuning") if getattr(self, k) is not None)
            problem = "this fixes the controls, so ksmtuned cannot tune them; choose one of the two"
            raise fault_at((key,), problem)
        if not isinstance(info.context, Document):
            return self
        try:
            values = json.dumps(load_conf(Path(self.conf)).values()) if self.conf else None
        except FileError as error:
            raise fault_at(("conf",), str(error)) from None
        sha256 = values and hashlib.sha256(values.encode()).hexdigest()
        return self.model_copy(update={"conf_sha256": sha256})

    @property
    def fixed(self) -> bool:
        return self.tuning == "fixed" or any(getattr(self, key) is not None for key in FIXING_KEYS)

    def spec(self, vmrm_interval_s: float) -> KsmSpec:
        if self.fixed:
            sleep_ms = round(1000 * (USUAL_SLEEP_S if self.sleep is None else self.sleep))
            return KsmSpec(self.scale, fixed=(self.pages_to_scan or USUAL_PAGES_TO_SCAN, sleep_ms))
        follows_vmrm = self.interval is None and not self.conf
        return KsmSpec(self.scale, self.conf, vmrm_interval_s if follows_vmrm else self.interval)


class Cpuplugd(Table):
    conf: PathText | None = None
    # Of the rules that `conf` gives.
    conf_sha256: str | None = None

    @model_validator(mode="after")
    def _read_conf(self, info: ValidationInfo) -> Self:
        if not (isinstance(info.context, Document) and self.conf):
            return self
        try:
            return self.model_copy(update={"conf_sha256": digest_of(self.rules().values, 64)})
        except FileError as error:
            raise fault_at(("conf",), str(error)) from None

    def rules(self) -> CpuplugdConf:
        return load_cpuplugd_conf(Path(self.conf or USUAL_CONF))
