"""The `[system]` and `[disks]` tables, which experiments and system files share."""

from typing import Annotated, Literal, Self

from pydantic import Field

from cpsim.config.units import GIB, KIB
from cpsim.config.values import ANY_CASE, Count, Size, Table, Time, size_between

STUDY_STORAGE = 6 * GIB
STUDY_VOLUMES = 16
LEAST_VOLUMES = 2


class System(Table):
    storage: Annotated[Size, size_between("16M", "16T")] = STUDY_STORAGE
    xstor: Annotated[Size, size_between("0", "16T")] = 2 * GIB
    paging: Annotated[Size, size_between("0", "16T")] = 40 * GIB
    mdc: bool = True
    essa: Annotated[Literal["hardware", "simulated"], ANY_CASE] = "hardware"
    discard: Annotated[Literal["normal", "eager"], ANY_CASE] = "normal"
    disk_delay: bool = True


class Disks(Table):
    """The device model: each volume serves one I/O at a time."""

    paging_volumes: Count = Field(default=STUDY_VOLUMES, ge=1, le=4096)
    user_volumes: Count = Field(default=STUDY_VOLUMES, ge=1, le=4096)
    io_time: Time = Field(default=0.012, le=1)
    page_time: Time = Field(default=0.0001, le=1)
    block: Annotated[Size, size_between("4K", "1M")] = 32 * KIB

    def scaled_to(self, storage: int) -> Self:
        """Gives volume counts that were left out the study's proportion to real storage."""
        volumes = max(LEAST_VOLUMES, round(STUDY_VOLUMES * storage / STUDY_STORAGE))
        left_out = {"paging_volumes", "user_volumes"} - self.model_fields_set
        return self.model_copy(update=dict.fromkeys(left_out, min(volumes, 4096)))
