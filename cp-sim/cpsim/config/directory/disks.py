"""MDISK, MINIOPT and LINK."""

import re
from functools import cache
from typing import Literal

from cpbase.units import PAGE_BYTES, SECTOR_BYTES, parse_size
from cpsim.config.directory import operands
from cpsim.config.directory.model import AccessMode, Entry, Link, Minidisk
from cpsim.config.directory.operands import StatementError
from cpsim.spec import Medium

# What a cylinder holds when it is formatted in 4K blocks, as Linux and CMS do.
_PAGES_PER_CYLINDER = {
    "2305": 24,
    "2314": 32,
    "2319": 32,
    "3330": 57,
    "3340": 24,
    "3350": 120,
    "3375": 96,
    "3380": 150,
    "3390": 180,
    "9345": 150,
}
_FIXED_BLOCK_TYPES = ("FB", "FBA", "0671", "3310", "3370", "9332", "9335", "9336")
_UNIT_BYTES = {
    **{kind: pages * PAGE_BYTES for kind, pages in _PAGES_PER_CYLINDER.items()},
    **dict.fromkeys(_FIXED_BLOCK_TYPES, SECTOR_BYTES),
}
_TEMPORARY: dict[str, Medium] = {
    "T-DISK": "t-disk",
    "TDISK": "t-disk",
    "V-DISK": "v-disk",
    "VDISK": "v-disk",
}
# In DirMaint's prototypes these stand for a place that is yet to be chosen.
_AUTOMATIC = frozenset({"AUTOG", "AUTOR", "AUTOV"})
# DirMaint also takes a size in CMS blocks: for a V-DISK, a T-DISK, or a place yet to be chosen.
_IN_BLOCKS = re.compile("(VDBS|TBLK|[GRV]BLK)0?(512|800|1024|2048|4096|[124]K)")
_MODE = re.compile("(RR|WR|MR|MW|R|W|M)V?([SE])?D?|([SE])([RWM])")
_LOCKS: dict[str, Literal["stable", "exclusive"]] = {"S": "stable", "E": "exclusive"}
_VOLUME = re.compile(r"[A-Z0-9$#@_+:-]{1,6}|&SYSRES")


def read_mdisk(entry: Entry, words: list[str], line: int) -> None:
    if len(words) < 4:
        raise StatementError(
            "MDISK lacks operands; write MDISK device type start size volume mode, "
            "as in MDISK 0201 3390 1 3338 LXVOL1 MR"
        )
    device = operands.device_number(words[0], "MDISK's device number")
    start_word, unit_bytes = words[2], _UNIT_BYTES.get(words[1].partition("-")[0])
    if blocks := _IN_BLOCKS.fullmatch(start_word):
        start_word = {"VDBS": "V-DISK", "TBLK": "T-DISK"}.get(blocks[1], "AUTOG")
        unit_bytes = parse_size(blocks[2]) if "K" in blocks[2] else int(blocks[2])
    if unit_bytes is None:
        raise StatementError("MDISK's device type is not known; write 3390, 3380, 9336 or FB-512")
    volume, start, count, rest = _extent([start_word, *words[3:]])
    if count == 0:
        raise StatementError("MDISK's size is 0; write a number of cylinders or blocks, or END")
    mode = _access_mode(rest[0], "MDISK") if rest else AccessMode("W")
    size = None if count is None else -(-count * unit_bytes // SECTOR_BYTES) * SECTOR_BYTES
    medium = _TEMPORARY.get(start_word, "image")
    entry.last_minidisk = Minidisk(device, mode, line, volume, start * unit_bytes, size, medium)
    entry.last_minidisk.anyone_reads = rest[1:2] == ["ALL"]
    entry.last_minidisk.anyone_writes = rest[1:3] == ["ALL", "ALL"]
    entry.last_minidisk.anyone_shares = rest[1:4] == ["ALL", "ALL", "ALL"]
    _attach(entry, entry.last_minidisk)


def read_miniopt(entry: Entry, words: list[str], _line: int) -> None:
    if entry.last_minidisk is None:
        raise StatementError(
            "MINIOPT has no MDISK before it; put it after the MDISK that it is for"
        )
    if "NOMDC" in words:
        entry.last_minidisk.cached = False


def read_link(entry: Entry, words: list[str], line: int) -> None:
    if len(words) < 2:
        raise StatementError(
            "LINK lacks operands; write LINK owner their-device my-device mode, "
            "as in LINK MAINT 0190 0190 RR"
        )
    owner = "*" if words[0] == "*" else operands.name(words[0], "LINK's user id")
    owner_device = device = operands.device_number(words[1], "LINK's first device number")
    rest = words[2:]
    if rest and not _MODE.fullmatch(rest[0]):
        device = operands.device_number(rest.pop(0), "LINK's second device number")
    mode = _access_mode(rest[0], "LINK") if rest else AccessMode("R")
    _attach(entry, Link(device, mode, line, owner, owner_device))


def is_access_mode(word: str) -> bool:
    return _MODE.fullmatch(word) is not None


def _extent(words: list[str]) -> tuple[str | None, int, int | None, list[str]]:
    """The volume, the start and size in cylinders or blocks, and the words that follow."""
    start, size, *rest = words
    if start == "DEVNO":
        return f"{operands.device_number(size, 'the real device number'):04X}", 0, None, rest
    count = None if size == "END" else operands.decimal(size, "MDISK's size")
    if start in _TEMPORARY:
        return None, 0, count, rest
    if start in _AUTOMATIC:
        return None, 0, count, rest[1:]
    if not rest or not _VOLUME.fullmatch(rest[0]):
        raise StatementError("MDISK's volume is not valid; write 1 to 6 characters after the size")
    return rest[0], operands.decimal(start, "MDISK's start"), count, rest[1:]


@cache
def _access_mode(word: str, statement: str) -> AccessMode:
    """Drops the letters for reserve/release and for deferring."""
    if match := _MODE.fullmatch(word):
        return AccessMode(match[1] or match[4], _LOCKS.get(match[2] or match[3]))
    raise StatementError(f"{statement}'s mode is not valid; write R, RR, W, WR, M, MR or MW")


def _attach(entry: Entry, disk: Minidisk | Link) -> None:
    if entry.disks.setdefault(disk.device, disk) is not disk:
        entry.warnings.append(f"device {disk.device:04X} is defined twice; the first one is used")
