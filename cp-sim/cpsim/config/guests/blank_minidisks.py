"""The sparse files behind minidisks that have no image of the user's.

A file is named for the place where its minidisk starts, so it follows the extent whatever becomes
of the owner or the device number. One named for those is a disk that has no place on a volume, or
had none when it was made. A symbolic link then ties it to the place.
"""

import hashlib
import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from cpbase.errors import InputError
from cpbase.files import write_whole
from cpbase.units import SECTOR_BYTES
from cpsim.config.directory import Directory, Minidisk
from cpsim.project import data_directory

# In a default folder: whose minidisks it holds, by which a directory file that has moved finds it.
_RECORD = "directory.json"


class BlankMinidisks:
    """Only `create` changes anything."""

    def __init__(self, directory: Directory, folder: Path | None) -> None:
        self.folder = folder or _default_folder(directory.path)
        self._disks = {
            (user.userid, disk.device): disk
            for user in directory.users.values()
            for disk in user.disks.values()
            if isinstance(disk, Minidisk) and disk.medium == "image"
        }
        self._directory_file = None if folder else directory.path
        self.moved_from = (
            None
            if folder or self.folder.exists()
            else self._folder_left_behind(directory.path.name)
        )
        present = list((self.moved_from or self.folder).glob("*.img"))
        self._names = {path.name for path in present}
        self._ties = {path.name: str(path.readlink()) for path in present if _is_tie(path)}
        self._sizes: dict[Path, int] = {}
        self._tie_files_to_places()

    def __contains__(self, path: Path) -> bool:
        return path in self._sizes

    def file_for(self, owner: str, disk: Minidisk, size_bytes: int) -> Path:
        own, place = _owners_name(owner, disk), _place(disk)
        if place is None:
            while own in self._ties.values():
                own = f"_{own}"
            name = own
        else:
            name = f"{place}.{own}" if f"{place}.{own}" in self._ties else f"{place}.img"
        path = (self.moved_from or self.folder) / self._ties.get(name, name)
        self._sizes[path] = max(size_bytes, self._sizes.get(path, 0))
        return path

    def create(self) -> None:
        """A file that exists keeps its contents, and only ever grows."""
        if not self._sizes:
            return
        try:
            if self.moved_from:
                # The file may yet come back to its old place, or be in use there.
                self.folder.symlink_to(self.moved_from.name)
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in self._ties.keys() - self._names:
                (self.folder / name).symlink_to(self._ties[name])
            for path, size in self._sizes.items():
                if not path.exists():
                    path.touch(mode=0o600)
                if path.stat().st_size < size:
                    os.truncate(path, size)
        except OSError as error:
            raise InputError(
                f"cannot make the minidisk {error.filename} ({error.strerror}); make the MDISK "
                "smaller, or choose another place with --set directory.minidisk_folder=PATH"
            ) from None
        if self._directory_file:
            record = {"file": str(self._directory_file), "minidisks": sorted(self._outline())}
            write_whole(self.folder / _RECORD, json.dumps(record))

    def _tie_files_to_places(self) -> None:
        """Where two statements have one place, a file stays its owner's alone."""
        statements = Counter(map(_place, self._disks.values()))
        tied = set(self._ties.values())
        for (owner, _), disk in self._disks.items():
            own = file = _owners_name(owner, disk)
            while file in tied:
                file = f"_{file}"
            if file in self._names and (place := _place(disk)):
                is_shared = statements[place] > 1 or f"{place}.img" in self._names
                self._ties.setdefault(f"{place}.{own}" if is_shared else f"{place}.img", file)

    def _outline(self) -> set[str]:
        return {
            f"{owner} {_place(disk) or disk.device}" for (owner, _), disk in self._disks.items()
        }

    def _folder_left_behind(self, name: str) -> Path | None:
        """That of a directory file that is gone. This one has the same minidisks, or the same name
        and more of them.
        """
        outline, found = self._outline(), []
        for path in self.folder.parent.glob(f"*/{_RECORD}"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                record = json.loads(path.read_text())
                file, minidisks = Path(record["file"]), set(record["minidisks"])
                has_grown = file.name == name and minidisks < outline
                if (minidisks == outline or has_grown) and not file.exists():
                    found.append((path.stat().st_mtime, path.parent.resolve()))
        return max(found)[1] if found else None


def _default_folder(directory_file: Path) -> Path:
    """Each directory file has its own, so unrelated volumes with one label share no data."""
    digest = hashlib.sha256(bytes(directory_file)).hexdigest()[:8]
    return data_directory() / "minidisks" / f"{directory_file.stem[:40]}-{digest}"


def _is_tie(path: Path) -> bool:
    return "=" in path.name and path.is_symlink()


def _owners_name(owner: str, disk: Minidisk) -> str:
    return f"{owner}.{disk.device:04X}.img"


def _place(disk: Minidisk) -> str | None:
    return disk.volume and f"{disk.volume}={disk.offset_bytes // SECTOR_BYTES}"
