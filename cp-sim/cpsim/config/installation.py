"""The tables that name a user directory, and say where its volumes and kernels are on this host."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, ValidationInfo

from cpsim.config.directory.operands import is_device
from cpsim.config.document import Document
from cpsim.config.parmfile import split_parameters
from cpsim.config.values import ANY_CASE, Count, Table
from cpsim.passwords import without_passwords
from vmrm.config import is_userid_pattern

BUSYBOX, DEBIAN = "busybox", "debian"


def located(value: object, info: ValidationInfo) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("write a path in quotes")
    return str(info.context.locate(value)) if isinstance(info.context, Document) else value


def _existing(path: Path, info: ValidationInfo) -> Path:
    """A stored result names files that need not exist any more."""
    if info.context and not os.path.isfile(path):  # noqa: PTH113 (Path.is_file can raise)
        raise ValueError(f"there is no file {path}; correct the path")
    return path


def _image(value: object, info: ValidationInfo) -> str:
    if isinstance(value, str) and value.strip().lower() in (BUSYBOX, DEBIAN):
        return value.strip().lower()
    return str(_existing(Path(located(value, info)), info))


def _userid_patterns(value: object) -> object:
    if value is None:
        return None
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


PathText = Annotated[str, AfterValidator(located)]
Location = Annotated[Path, BeforeValidator(located)]
File = Annotated[Location, AfterValidator(_existing)]
Image = Annotated[str, BeforeValidator(_image)]
Name = Annotated[str, AfterValidator(str.upper)]
UserIds = Annotated[tuple[str, ...] | None, BeforeValidator(_userid_patterns)]
Parameters = Annotated[
    tuple[str, ...], BeforeValidator(_parameters), PlainSerializer(without_passwords)
]
Device = Annotated[
    int, BeforeValidator(_device), PlainSerializer(lambda number: f"{number:04X}", return_type=str)
]
IplTarget = Annotated[Name, AfterValidator(_ipl_target)]


class Machine(Table):
    storage: int
    cpus: Count


class DirectoryTable(Table):
    file: File
    logon: UserIds = None
    system: Name | None = None
    minidisk_folder: Location | None = None
    # Filled in with those who log on, so that a result can be read without the directory.
    guests: dict[str, Machine] = Field(default={})


class Linux(Table):
    """What an IPL loads. Whatever is left out comes from the built guest."""

    kernel: File | None = None
    initrd: File | None = None
    parameters: Parameters = ()
    # Lets the guest reach all that the host does.
    network: bool = False


class Boot(Linux):
    parmfile: File | None = None
    root: Annotated[Literal["built", "own"] | None, ANY_CASE] = None


class UserTable(Boot):
    minidisks: dict[Device, File] = Field(default={})
