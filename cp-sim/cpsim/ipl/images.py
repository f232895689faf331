"""Tells what kind of image a file is, by its first bytes."""

from pathlib import Path

from cpbase.errors import InputError

_ELF_MAGIC = b"\x7fELF"
_ELF_MACHINE, _S390 = slice(18, 20), b"\x00\x16"
_LINUX_MAGIC_AT, _LINUX_MAGIC = slice(0x10008, 0x1000E), b"S390EP"
# Bits 12 and 0 of an IPL PSW are one and zero.
_PSW_MASK, _PSW_VALID = 0x8008, 0x0008


def has_linux_magic(image: Path) -> bool:
    return _head(image)[_LINUX_MAGIC_AT] == _LINUX_MAGIC


def is_linux(image: Path) -> bool:
    """False for a bare-metal image; an error for a file that is neither."""
    head = _head(image)
    if head.startswith(_ELF_MAGIC):
        if head[_ELF_MACHINE] == _S390:
            return False
    elif has_linux_magic(image):
        return True
    elif int.from_bytes(head[:2]) & _PSW_MASK == _PSW_VALID and head[2:4] == bytes(2):
        return False
    raise InputError(
        f"{image} is not an s390x image. Name a Linux bzImage, an s390x ELF file, or a flat "
        "image that starts with an IPL PSW."
    )


def _head(image: Path) -> bytes:
    with image.open("rb") as file:
        return file.read(_LINUX_MAGIC_AT.stop)
