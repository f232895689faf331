"""Operands that several statements share. An error describes the operand and never quotes it."""

import re
from functools import lru_cache

from cpbase.units import MIB, parse_size
from vmrm.config import is_userid

_DEVICE = re.compile("[0-9A-F]{1,4}")
_CLASSES = re.compile("[A-Z1-6]{1,32}")
_CPU_RANGE = re.compile("([0-9A-F]{1,4})(?:-([0-9A-F]{1,4}))?")
_DETACHED_UNIT = re.compile(r"(?<!\S)([0-9.]+) ([KMGTPE]I?B?)(?!\S)")


class StatementError(Exception):
    """The cause and fix of a fault; the reader adds the file and line."""


def is_device(word: str) -> bool:
    return _DEVICE.fullmatch(word) is not None


def device_number(word: str, role: str) -> int:
    if not is_device(word):
        raise StatementError(f"{role} is not valid; write 1 to 4 hexadecimal digits, as in 0201")
    return int(word, 16)


def name(word: str, role: str) -> str:
    if not is_userid(word):
        raise StatementError(f"{role} is not valid; write 1 to 8 letters, digits or $ # @ _ - + :")
    return word


def decimal(word: str, role: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) <= 12):
        raise StatementError(f"{role} is not valid; write a decimal number")
    return int(word)


def join_units(words: list[str]) -> list[str]:
    """Makes one word of `64 MB`."""
    return _DETACHED_UNIT.sub(r"\1\2", " ".join(words)).split()


@lru_cache(maxsize=1024)
def storage_size(word: str, role: str) -> int:
    """As on z/VM, a size above 1M is rounded up to whole megabytes."""
    try:
        size = parse_size(word)
    except ValueError:
        raise StatementError(
            f"{role} is not a size; write a number and K, M, G, T, P or E, as in 512M"
        ) from None
    return size if size < MIB else size + -size % MIB


@lru_cache(maxsize=1024)
def privilege_classes(word: str) -> str:
    if not _CLASSES.fullmatch(word):
        raise StatementError("the privilege classes are not valid; write A to Z or 1 to 6, as in G")
    return "".join(sorted(set(word)))


def cpu_addresses(word: str) -> range:
    """One address, or a range such as 01-03."""
    if match := _CPU_RANGE.fullmatch(word):
        first, last = int(match[1], 16), int(match[2] or match[1], 16)
        if first <= last <= 0x3F:
            return range(first, last + 1)
    raise StatementError("the CPU address is not valid; write hexadecimal 00 to 3F")
