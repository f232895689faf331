"""Finds the file behind each MDISK and LINK, and decides who may write to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cpsim.config.directory import Directory, Link, Minidisk, User
from cpsim.config.site.images import default_minidisk_folder, examine
from cpsim.config.site.notes import Notes
from cpsim.config.site.systemfile import SystemFile
from cpsim.config.text import some_of
from cpsim.config.units import format_size
from cpsim.errors import InputError
from cpsim.system.spec import DiskSpec

LONGEST_LINK_CHAIN = 50
SECTOR_BYTES = 512
_WRITE_MODES = ("W", "WR", "M", "MR", "MW")
_READ_IF_REFUSED = ("WR", "MR")


@dataclass(frozen=True, order=True)
class _Extent:
    path: Path
    offset_bytes: int
    size_bytes: int


class MinidiskPlanner:
    def __init__(self, directory: Directory, settings: SystemFile, notes: Notes) -> None:
        self.blank_minidisks: dict[Path, int] = {}
        self._directory = directory
        self._settings = settings
        self._notes = notes
        self._folder = settings.directory.minidisk_folder or default_minidisk_folder(directory.path)
        self._writers: dict[_Extent, str] = {}
        self._examine = cache(examine)

    def attach(self, *groups: Sequence[User]) -> dict[str, list[DiskSpec]]:
        """Write access goes to an earlier group first, and within a group to a disk's owner."""
        attached: dict[str, list[DiskSpec]] = defaultdict(list)
        for group in groups:
            claims = [(user.userid, disk) for user in group for disk in user.disks.values()]
            unplaced: dict[str, list[str]] = defaultdict(list)
            for userid, disk in sorted(claims, key=lambda claim: isinstance(claim[1], Link)):
                extent, cached = self._locate(userid, disk.device)
                if extent is None:
                    unplaced[userid].append(_describe(disk))
                elif spec := self._grant(userid, disk, extent, cached):
                    attached[userid].append(spec)
            for userid, names in unplaced.items():
                self._notes.add(f"no file is mapped for {some_of(names)}; left out", userid)
        self._note_overlaps()
        return attached

    def _locate(self, userid: str, device: int) -> tuple[_Extent | None, bool]:
        """Follows links to a file. Also says whether the minidisk cache may hold the disk."""
        for _ in range(LONGEST_LINK_CHAIN):
            user, table = self._directory.users.get(userid), self._settings.users.get(userid)
            disk = user.disks.get(device) if user else None
            cached = not isinstance(disk, Minidisk) or disk.cached
            if table and (path := table.minidisks.get(device)):
                return self._whole_file(path), cached
            if not isinstance(disk, Link):
                return (self._extent_of(userid, disk) if disk else None), cached
            userid, device = (userid if disk.owner == "*" else disk.owner), disk.owner_device
        return None, True

    def _whole_file(self, path: Path) -> _Extent:
        size = self._examine(path).size_bytes
        if size < SECTOR_BYTES:
            raise InputError(f"{path}: this disk image is empty; size it with truncate -s SIZE")
        return _Extent(path, 0, size - size % SECTOR_BYTES)

    def _extent_of(self, owner: str, disk: Minidisk) -> _Extent | None:
        if path := self._settings.volumes.get(disk.volume or ""):
            return self._on_volume(owner, disk, path)
        if disk.size_bytes is None:
            return None
        path = self._folder / f"{owner}.{disk.device:04X}.img"
        self.blank_minidisks[path] = disk.size_bytes
        self._notes.add(
            f"minidisks with no image start blank, and persist in {self._folder}", owner
        )
        return _Extent(path, 0, disk.size_bytes)

    def _on_volume(self, owner: str, disk: Minidisk, path: Path) -> _Extent:
        available = self._whole_file(path).size_bytes
        needed = disk.offset_bytes + (disk.size_bytes or SECTOR_BYTES)
        if needed > available:
            raise InputError(
                f"{self._directory.path}:{disk.line}: MDISK {disk.device:04X} of {owner} ends at "
                f"{format_size(needed)}, but {path} holds {format_size(available)}; enlarge the "
                f"file or, if it holds this one minidisk, map it under [users.{owner}.minidisks]"
            )
        return _Extent(path, disk.offset_bytes, disk.size_bytes or available - disk.offset_bytes)

    def _grant(
        self, userid: str, disk: Minidisk | Link, extent: _Extent, cached: bool
    ) -> DiskSpec | None:
        writable = disk.mode in _WRITE_MODES
        if writable and (refusal := self._claim(userid, disk.mode, extent)):
            outcome = "read-only" if disk.mode in _READ_IF_REFUSED else "left out"
            self._notes.add(f"{disk.device:04X} is {outcome}, because {refusal}", userid)
            if disk.mode not in _READ_IF_REFUSED:
                return None
            writable = False
        return DiskSpec(
            disk.device, extent.path, extent.offset_bytes, extent.size_bytes, writable, cached
        )

    def _claim(self, userid: str, mode: str, extent: _Extent) -> str | None:
        """Takes write access, or says why not."""
        if extent.path not in self.blank_minidisks and not self._examine(extent.path).can_write:
            return f"you may not write to {extent.path}"
        if extent in self._writers and mode != "MW":
            return f"{self._writers[extent]} has it for writing"
        self._writers.setdefault(extent, userid)
        return None

    def _note_overlaps(self) -> None:
        """As on z/VM these are allowed, since full-pack minidisks overlap on purpose."""
        furthest: dict[Path, tuple[int, str]] = {}
        mapped = (extent for extent in self._writers if extent.path not in self.blank_minidisks)
        for extent in sorted(mapped):
            end, other = furthest.get(extent.path, (0, ""))
            writer = self._writers[extent]
            if extent.offset_bytes < end:
                overlap = f"a writable minidisk overlaps one of {other} in {extent.path}"
                self._notes.add(f"{overlap}; each can destroy the other's data", writer)
            furthest[extent.path] = max(
                (end, other), (extent.offset_bytes + extent.size_bytes, writer)
            )


def _describe(disk: Minidisk | Link) -> str:
    if isinstance(disk, Link):
        return f"LINK {disk.owner} {disk.owner_device:04X}"
    return f"MDISK {disk.device:04X}"
