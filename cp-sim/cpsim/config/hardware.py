"""The `[system]` and `[disks]` tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from cpbase.units import GIB, KIB, PAGE_BYTES
from cpsim.config.installation import Location
from cpsim.config.values import ANY_CASE, Count, Size, Table, Time, size_between
from cpsim.spec import DeviceModel, SystemSpec

STUDY_STORAGE = 6 * GIB
# Fitted, so that without cooperation throughput peaks at 16 servers as it did in the study.
STUDY_VOLUMES = 14
LEAST_VOLUMES = 2


class System(Table):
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

    @field_validator("backing_files", mode="before")
    @classmethod
    def _one_path_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class Disks(Table):
    """The device model: each volume serves one I/O at a time."""

    paging_volumes: Count = Field(default=STUDY_VOLUMES, ge=1, le=4096)
    user_volumes: Count = Field(default=STUDY_VOLUMES, ge=1, le=4096)
    io_time: Time = Field(default=0.012, le=1)
    page_time: Time = Field(default=0.0001, le=1)
    block: Annotated[Size, size_between("4K", "1M")] = 32 * KIB

    def scaled_to(self, storage: int) -> Self:
        """Gives volume counts that were left out the study's proportion to real storage."""
        volumes = min(max(LEAST_VOLUMES, round(STUDY_VOLUMES * storage / STUDY_STORAGE)), 4096)
        return self.with_defaults(paging_volumes=volumes, user_volumes=volumes)


def empty_system(system: System, disks: Disks, seed: int) -> SystemSpec:
    devices = DeviceModel(
        delay=system.disk_delay,
        paging_volumes=disks.paging_volumes,
        user_volumes=disks.user_volumes,
        io_ms=round(disks.io_time * 1000, 6),
        page_ms=round(disks.page_time * 1000, 6),
        block_pages=disks.block // PAGE_BYTES,
    )
    return SystemSpec(
        storage_bytes=system.storage,
        xstor_bytes=system.xstor,
        paging_bytes=system.paging,
        guests=(),
        mdc=system.mdc,
        mdc_arbiter=system.mdc_arbiter,
        cp_storage=system.cp_storage,
        essa=system.essa,
        discard=system.discard,
        inject=None if system.inject == "none" else system.inject,
        seed=seed,
        devices=devices,
    )
