"""The `[system]` and `[disks]` tables."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from cpbase.units import GIB, KIB, PAGE_BYTES
from cpsim.config.installation import Location
from cpsim.config.values import ANY_CASE, Count, Size, Table, Time, size_between
from cpsim.spec import Accelerator, DeviceModel, SystemSpec

STUDY_STORAGE = 6 * GIB
# Fitted, so that without cooperation throughput peaks at 16 servers as it did in the study.
STUDY_VOLUMES = 14
LEAST_VOLUMES = 2
# Assumed for level 7: flash volumes, each with aliases, and one for so much real storage.
TODAYS_DISKS = {"io_time": 0.0004, "page_time": 0.00001, "overlap": 4}
STORAGE_PER_FLASH_VOLUME = 16 * GIB


def _level(value: object) -> float:
    if (text := str(value).strip()) not in ("5.4", "7", "7.0"):
        raise ValueError(f"cannot be {text[:40]!r}; use 5.4, or 7 for any z/VM from 6.3 on")
    return float(text)


class System(Table):
    level: Annotated[float, BeforeValidator(_level)] = 5.4
    accelerator: Annotated[Accelerator, ANY_CASE] = "tcg"
    storage: Annotated[Size, size_between("16M", "16T")] = STUDY_STORAGE
    xstor: Annotated[Size, size_between("0", "16T")] = 2 * GIB
    paging: Annotated[Size, size_between("0", "16T")] = 40 * GIB
    mdc: bool = True
    mdc_arbiter: bool = False
    cp_storage: bool = False
    essa: Annotated[Literal["hardware", "simulated"], ANY_CASE] = "hardware"
    discard: Annotated[Literal["normal", "eager"], ANY_CASE] = "normal"
    disk_delay: bool = True
    # A deliberate defect in CP, to show that `cpsim check` can fail.
    inject: Annotated[Literal["none", "stable-first"], ANY_CASE] = "none"
    # Files and folders that the header of a qcow2 image may name.
    backing_files: tuple[Location, ...] = ()

    _had_xstor: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _as_its_level_has_it(self) -> Self:
        if self.has_xstor:
            return self
        today = self.with_defaults(cp_storage=True).model_copy(update={"xstor": 0})
        today._had_xstor = "xstor" in self.model_fields_set and self.xstor > 0
        return today

    @property
    def has_xstor(self) -> bool:
        return self.level < 7

    @property
    def ignores_xstor(self) -> bool:
        return self._had_xstor

    @field_validator("backing_files", mode="before")
    @classmethod
    def _one_path_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class Disks(Table):
    """The device model: each volume serves `overlap` I/Os at a time."""

    paging_volumes: Count = Field(default=STUDY_VOLUMES, ge=1, le=4096)
    user_volumes: Count = Field(default=STUDY_VOLUMES, ge=1, le=4096)
    overlap: Count = Field(default=1, ge=1, le=64)
    io_time: Time = Field(default=0.012, le=1)
    page_time: Time = Field(default=0.0001, le=1)
    block: Annotated[Size, size_between("4K", "1M")] = 32 * KIB

    def scaled_to(self, system: System) -> Self:
        """Fills in disks of the level's time, in proportion to real storage."""
        disks, volumes = self, STUDY_VOLUMES * system.storage / STUDY_STORAGE
        if not system.has_xstor:
            disks = self.with_defaults(**TODAYS_DISKS)
            volumes = system.storage / STORAGE_PER_FLASH_VOLUME
        count = min(max(LEAST_VOLUMES, round(volumes)), 4096)
        return disks.with_defaults(paging_volumes=count, user_volumes=count)


def empty_system(system: System, disks: Disks, seed: int) -> SystemSpec:
    devices = DeviceModel(
        delay=system.disk_delay,
        paging_volumes=disks.paging_volumes,
        user_volumes=disks.user_volumes,
        overlap=disks.overlap,
        io_ms=round(disks.io_time * 1000, 6),
        page_ms=round(disks.page_time * 1000, 6),
        block_pages=disks.block // PAGE_BYTES,
    )
    return SystemSpec(
        storage_bytes=system.storage,
        xstor_bytes=system.xstor,
        paging_bytes=system.paging,
        guests=(),
        level="5.4" if system.has_xstor else "7",
        accelerator=system.accelerator,
        mdc=system.mdc,
        mdc_arbiter=system.mdc_arbiter,
        cp_storage=system.cp_storage,
        essa=system.essa,
        discard=system.discard,
        inject=None if system.inject == "none" else system.inject,
        seed=seed,
        devices=devices,
    )
