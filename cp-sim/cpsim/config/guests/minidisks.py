"""Finds what is behind each MDISK and LINK. CP decides at each logon who may write to it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import SECTOR_BYTES, format_size
from cpbase.words import some_of
from cpsim.config.directory import Directory, Link, Minidisk, User
from cpsim.config.directory.model import AccessMode
from cpsim.config.experiment import Experiment
from cpsim.config.guests.blank_minidisks import BlankMinidisks
from cpsim.config.guests.notes import Notes
from cpsim.config.installation import BUSYBOX, DEBIAN
from cpsim.disk_image import DiskImage, inspect_image
from cpsim.spec import DiskSpec, LinkMode, Medium, Origin, Others

LONGEST_LINK_CHAIN = 50
_READ_IF_REFUSED = ("WR", "MR")
_YIELDS_TO: dict[str, Others] = {
    "R": "writers",
    "RR": "none",
    "W": "any",
    "WR": "any",
    "M": "writers",
    "MR": "writers",
    "MW": "none",
}
_BARS: dict[str | None, Others] = {None: "none", "stable": "writers", "exclusive": "any"}


@dataclass(frozen=True, order=True)
class _Extent:
    path: Path
    offset_bytes: int
    size_bytes: int
    medium: Medium = "image"


class MinidiskPlanner:
    def __init__(self, directory: Directory, experiment: Experiment, notes: Notes) -> None:
        assert experiment.directory
        self.blank_minidisks = BlankMinidisks(directory, experiment.directory.minidisk_folder)
        self._directory = directory
        self._experiment = experiment
        self._notes = notes
        self._writers: dict[_Extent, str] = {}
        self._owners: dict[_Extent, str] = {}
        self._images: dict[Path, DiskImage] = {}
        self._golden: set[Path] = set()

    def attach(self, users: Sequence[User]) -> dict[str, list[DiskSpec]]:
        attached: dict[str, list[DiskSpec]] = defaultdict(list)
        self._golden = self._golden_images()
        for user in users:
            unplaced = []
            for disk in user.disks.values():
                extent, cached, origin = self._locate(user.userid, disk.device)
                if extent is None:
                    unplaced.append(_describe(disk))
                elif spec := self._request(user.userid, disk, extent, cached):
                    attached[user.userid].append(replace(spec, origin=origin))
            if unplaced:
                self._notes.add(f"no file is mapped for {some_of(unplaced)}; left out", user.userid)
        self._note_overlaps()
        return attached

    def linkable(self, user: User) -> tuple[DiskSpec, ...]:
        """The minidisks of one who cannot log on, as far as files are mapped for them."""
        table, found = self._experiment.users.get(user.userid), []
        for device, disk in user.disks.items():
            is_on_volume = isinstance(disk, Minidisk) and disk.volume in self._experiment.volumes
            if not (is_on_volume or (table and device in table.minidisks)):
                continue
            # One that lies beyond its volume's file is a fault only for those who link it.
            with suppress(InputError):
                extent, cached, origin = self._locate(user.userid, device)
                assert extent
                spec = self._spec(device, extent, self._can_write(extent), cached)
                found.append(replace(spec, origin=origin))
        return tuple(found)

    def _golden_images(self) -> set[Path]:
        """Those that any other disk of the experiment is based on, logged on or not."""
        experiment = self._experiment
        tables = experiment.servers, *experiment.groups.values()
        shared = {Path(table.image) for table in tables if table.image not in (BUSYBOX, DEBIAN)}
        own = (path for table in experiment.users.values() for path in table.minidisks.values())
        images = map(self._image, [*shared, *experiment.volumes.values(), *own])
        return shared | {layer.path for image in images for layer in image.backing}

    def _is_golden(self, path: Path) -> bool:
        return path.exists() and any(map(path.samefile, self._golden))

    def _image(self, path: Path) -> DiskImage:
        if path not in self._images:
            self._images[path] = inspect_image(path, self._experiment.system.backing_files)
        return self._images[path]

    def _locate(self, userid: str, device: int) -> tuple[_Extent | None, bool, Origin | None]:
        """Follows links to a file. Also says whether the minidisk cache may hold the disk."""
        for _ in range(LONGEST_LINK_CHAIN):
            user, table = self._directory.users.get(userid), self._experiment.users.get(userid)
            disk = user.disks.get(device) if user else None
            cached = not isinstance(disk, Minidisk) or disk.cached
            origin = Origin(userid, device)
            if isinstance(disk, Minidisk):
                passwords = disk.anyone_reads, disk.anyone_writes, disk.anyone_shares
                origin = Origin(userid, device, disk.volume, *passwords)
            if table and (path := table.minidisks.get(device)):
                return self._whole_file(path), cached, origin
            if not isinstance(disk, Link):
                return (self._extent_of(userid, disk) if disk else None), cached, origin
            userid, device = (userid if disk.owner == "*" else disk.owner), disk.owner_device
        return None, True, None

    def _whole_file(self, path: Path) -> _Extent:
        return _Extent(path, 0, self._image(path).size_bytes)

    def _extent_of(self, owner: str, disk: Minidisk) -> _Extent | None:
        if path := self._experiment.volumes.get(disk.volume or ""):
            return self._on_volume(owner, disk, path)
        if disk.size_bytes is None:
            return None
        if disk.medium != "image":
            return _Extent(Path(f"/{owner}.{disk.device:04X}"), 0, disk.size_bytes, disk.medium)
        blank = self.blank_minidisks
        self._notes.add(
            f"minidisks with no image start blank, and `cpsim up` keeps them in {blank.folder}",
            owner,
        )
        if blank.moved_from:
            self._notes.add(f"the directory file has moved, and goes on using {blank.moved_from}")
        return _Extent(blank.file_for(owner, disk, disk.size_bytes), 0, disk.size_bytes)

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

    def _request(
        self, userid: str, disk: Minidisk | Link, extent: _Extent, cached: bool
    ) -> DiskSpec | None:
        """What the user asks CP for, less what no logon could grant."""
        mode = disk.mode
        if extent.medium == "t-disk" and isinstance(disk, Link):
            self._notes.add(f"{disk.device:04X} is left out, because it links to a T-DISK", userid)
            return None
        if _writes(mode) and not self._can_write(extent):
            outcome = "read-only" if mode.access in _READ_IF_REFUSED else "left out"
            cause = f"you may not write to {extent.path}"
            if self._is_golden(extent.path):
                cause = f"{extent.path} is the backing file of another disk"
            self._notes.add(f"{disk.device:04X} is {outcome}, because {cause}", userid)
            if mode.access not in _READ_IF_REFUSED:
                return None
            mode = AccessMode("RR", mode.lock)
        if _writes(mode):
            self._writers.setdefault(extent, userid)
        if isinstance(disk, Minidisk):
            statement = f"{userid} {disk.device:04X}"
            if (first := self._owners.setdefault(extent, statement)) != statement and _writes(mode):
                self._notes.add(f"MDISK {disk.device:04X} is the same disk as {first}", userid)
        link = LinkMode(_YIELDS_TO[mode.access], _BARS[mode.lock], mode.access in _READ_IF_REFUSED)
        return replace(self._spec(disk.device, extent, _writes(mode), cached), link=link)

    def _spec(self, device: int, extent: _Extent, writable: bool, cached: bool) -> DiskSpec:
        image = self._images.get(extent.path, DiskImage(extent.path, 0))
        return DiskSpec(
            device,
            extent.path,
            extent.offset_bytes,
            extent.size_bytes,
            writable,
            cached and extent.medium != "v-disk",
            medium=extent.medium,
            made_on_demand=extent.path in self.blank_minidisks,
            format=image.format,
            backing=image.backing,
        )

    def _can_write(self, extent: _Extent) -> bool:
        is_ours = extent.medium != "image" or extent.path in self.blank_minidisks
        return (is_ours or os.access(extent.path, os.W_OK)) and not self._is_golden(extent.path)

    def _note_overlaps(self) -> None:
        """Full-pack minidisks overlap on purpose, but others do so by mistake."""
        furthest: dict[Path, tuple[int, str]] = {}
        for extent in sorted(self._writers):
            end, other = furthest.get(extent.path, (0, ""))
            writer = self._writers[extent]
            if extent.offset_bytes < end:
                overlap = f"a writable minidisk overlaps one of {other} in {extent.path}"
                self._notes.add(f"{overlap}; CP treats them as links to one disk", writer)
            furthest[extent.path] = max(
                (end, other), (extent.offset_bytes + extent.size_bytes, writer)
            )


def _writes(mode: AccessMode) -> bool:
    return not mode.access.startswith("R")


def _describe(disk: Minidisk | Link) -> str:
    if isinstance(disk, Link):
        return f"LINK {disk.owner} {disk.owner_device:04X}"
    return f"MDISK {disk.device:04X}"
