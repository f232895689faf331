"""The system file: real storage, and where a directory's volumes and kernels are on this host."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from cpsim.config.directory.operands import is_device
from cpsim.config.document import Document
from cpsim.config.hardware import Disks, System
from cpsim.config.management import Ksm, Vmrm
from cpsim.config.parmfile import split_parameters
from cpsim.config.values import ANY_CASE, Count, ModeName, Table
from vmrm.config import is_userid_pattern


def _located(value: object, info: ValidationInfo) -> Path:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("write a path in quotes")
    return info.context.locate(value) if isinstance(info.context, Document) else Path(value)


def _existing(path: Path) -> Path:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
        raise ValueError(f"there is no file {path}; correct the path")
    return path


def _userid_patterns(value: object) -> object:
    words = value if isinstance(value, list) else str(value).replace(",", " ").split()
    patterns = [str(word).strip("[]").upper() for word in words]
    for pattern in patterns:
        if not is_userid_pattern(pattern):
            raise ValueError(f"{pattern[:40]} is not a user id; * may stand only at the end")
    return patterns


def _device(name: str) -> int:
    if not is_device(name.upper()):
        raise ValueError("not a device number; write 1 to 4 hexadecimal digits, as in 0201")
    return int(name, 16)


def _ipl_target(name: str) -> str:
    return name.zfill(4) if is_device(name) else name


def _parameters(value: object) -> list[str]:
    return split_parameters(" ".join(map(str, value)) if isinstance(value, list) else str(value))


Location = Annotated[Path, BeforeValidator(_located)]
File = Annotated[Location, AfterValidator(_existing)]
Name = Annotated[str, AfterValidator(str.upper)]


class DirectoryTable(Table):
    file: File
    logon: Annotated[tuple[str, ...] | None, BeforeValidator(_userid_patterns)] = None
    system: Name | None = None
    minidisk_folder: Location | None = None


class VmrmTable(Vmrm):
    config: File | None = None


class RunTable(Table):
    mode: ModeName | None = None
    seed: Count = Field(default=1, ge=0, lt=1 << 63)


class Boot(Table):
    """What an IPL loads. Whatever is left out comes from the built guest."""

    kernel: File | None = None
    initrd: File | None = None
    parmfile: File | None = None
    parameters: Annotated[tuple[str, ...], BeforeValidator(_parameters)] = ()
    root: Annotated[Literal["built", "own"] | None, ANY_CASE] = None


class UserTable(Boot):
    minidisks: dict[Annotated[int, BeforeValidator(_device)], File] = Field(default_factory=dict)


class SystemFile(Table):
    directory: DirectoryTable
    system: System = System()
    disks: Disks = Disks()
    vmrm: VmrmTable = VmrmTable()
    ksm: Ksm = Ksm()
    run: RunTable = RunTable()
    volumes: dict[Name, File] = Field(default_factory=dict)
    ipl: dict[Annotated[Name, AfterValidator(_ipl_target)], Boot] = Field(default_factory=dict)
    users: dict[Name, UserTable] = Field(default_factory=dict)
