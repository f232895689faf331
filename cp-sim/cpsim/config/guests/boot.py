"""Decides what each guest's IPL loads, and with which kernel parameters of its own."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.config.directory import User
from cpsim.config.experiment import Experiment
from cpsim.config.guests.notes import Notes
from cpsim.config.installation import BUSYBOX, DEBIAN, Boot
from cpsim.config.parmfile import load_parm_file, name_of, split_parameters, values_of
from cpsim.config.servers import Servers
from cpsim.disk_image import BOOT_RECORD, DiskImage, check_bootable, inspect_image
from cpsim.spec import ROOT_DEVICE, DiskIpl, GuestSpec, StockDisk, TemporaryDisk

# A real guest's values for these describe disks and consoles that the built guest does not have.
_NOT_FOR_THE_BUILT_GUEST = frozenset(
    {"root", "rootfstype", "rootflags", "rw", "init", "console", "conmode", "cio_ignore"}
)
_BUILT_GUEST = Boot(root="built")
# What a guest is expected to write to its copy of an image.
_CHANGED_BYTES = 256 * MIB


class BootPlanner:
    def __init__(self, experiment: Experiment, notes: Notes) -> None:
        self._experiment = experiment
        self._notes = notes
        self._load_parm_file = cache(load_parm_file)
        self._bootable_image = cache(self._inspect)

    def booting(self, guest: GuestSpec, linux: Servers, user: User | None = None) -> GuestSpec:
        """What its group names in `linux` overrides what a user's IPL statement leads to."""
        mapping = self._mapping(user) if user else _BUILT_GUEST
        boot = mapping or Boot()
        own = [*self._from_parm_file(boot), *boot.parameters]
        own = [*(self._with_ipl_statement(user, own) if user else own), *linux.parameters]
        guest = replace(guest, outside_network=boot.network or linux.network)
        is_loaded_by_host = linux.kernel or linux.initrd or boot.kernel or boot.initrd or boot.root
        if linux.image != BUSYBOX:
            guest = self._on_image(guest, linux)
        elif user and not is_loaded_by_host:
            guest = replace(guest, ipl=self._from_own_disk(guest, user, own))
        if guest.ipl:
            parameters = tuple(self._with_devices_visible(guest, own))
            return replace(guest, parameters=parameters, built_root=False)
        if user and user.ipl and user.ipl.loadparm:
            self._notes.add("LOADPARM has no effect without a boot record", user.userid)
        if user and mapping is None and not linux.kernel:
            ipl = f"IPL {user.ipl.target} is not mapped" if user.ipl else "no IPL statement"
            self._notes.add(f"{ipl}, so cpsim's built Linux guest boots", user.userid)
        boot = mapping or _BUILT_GUEST
        kernel, initrd = linux.kernel or boot.kernel, linux.initrd or boot.initrd
        built_root = boot.root == "built" if boot.root else not values_of("root", own)
        if built_root and not kernel:
            own = self._fit_for_the_built_guest(guest, own)
        parameters = tuple(self._with_devices_visible(guest, own))
        return replace(
            guest, kernel=kernel, initrd=initrd, parameters=parameters, built_root=built_root
        )

    def _on_image(self, guest: GuestSpec, linux: Servers) -> GuestSpec:
        if linux.kernel or linux.initrd:
            raise InputError(
                f"{guest.userid}: an image boots the kernel that is on it; install yours there, "
                "or leave out `image`"
            )
        is_ours = linux.image == DEBIAN
        base = StockDisk("debian") if is_ours else self._bootable_image(Path(linux.image))
        root = TemporaryDisk(guest.free_device(ROOT_DEVICE), _CHANGED_BYTES, base=base, cached=True)
        return replace(guest, temporary_disks=(root,), ipl=DiskIpl(root.device))

    def _inspect(self, path: Path) -> DiskImage:
        image = inspect_image(path, self._experiment.system.backing_files)
        check_bootable(image, 0, image.size_bytes, "make one with `cpsim image debian`")
        return image

    def _from_own_disk(self, guest: GuestSpec, user: User, own: list[str]) -> DiskIpl | None:
        """None where the host is to load a kernel: for a blank disk, or one named by `root=`."""
        ipl = user.ipl
        disk = next((d for d in guest.disks if ipl and f"{d.device:04X}" == ipl.target), None)
        if not (ipl and disk and disk.is_kept and disk.path.exists()):
            return None
        image = DiskImage(disk.path, 0, disk.format, disk.backing)
        head = image.head(disk.offset_bytes)
        is_blank = disk.path in self._experiment.volumes.values() and not any(head)
        is_optional = disk.made_on_demand or is_blank or values_of("root", own)
        if is_optional and not head.startswith(BOOT_RECORD):
            return None
        otherwise = f'set ipl.{ipl.target}.root = "built" to boot cpsim\'s Linux in {user.userid}'
        check_bootable(image, disk.offset_bytes, disk.size_bytes or 0, otherwise)
        # The firmware takes no other characters, and zipl's menu only a number.
        if not re.fullmatch(r"[A-Z0-9. ]*", ipl.loadparm):
            raise InputError(f"{user.userid}: LOADPARM may hold letters, digits and dots")
        return DiskIpl(disk.device, ipl.loadparm, ipl.parm.startswith("="))

    def _mapping(self, user: User) -> Boot | None:
        """The user's own table overrides that of its IPL device, key by key."""
        by_device = self._experiment.ipl.get(user.ipl.target) if user.ipl else None
        table = self._experiment.users.get(user.userid)
        keys = table.model_fields_set & Boot.model_fields.keys() if table else set()
        if not keys:
            return by_device
        return (by_device or Boot()).model_copy(update={key: getattr(table, key) for key in keys})

    def _from_parm_file(self, boot: Boot) -> tuple[str, ...]:
        if boot.parmfile is None:
            return ()
        parm_file = self._load_parm_file(boot.parmfile)
        for warning in parm_file.warnings:
            self._notes.add(f"{boot.parmfile}: {warning}")
        return parm_file.parameters

    def _with_ipl_statement(self, user: User, earlier: list[str]) -> list[str]:
        if user.ipl is None or (not user.ipl.is_device and user.ipl.target.endswith("CMS")):
            return earlier  # That PARM is for CMS.
        try:
            parm = split_parameters(user.ipl.parm.removeprefix("="))
        except ValueError as problem:
            raise InputError(f"{user.userid}: IPL's PARM: {problem}") from None
        if not user.ipl.parm.startswith("="):
            return earlier + parm
        if earlier:
            self._notes.add(
                "its PARM starts with =, so it replaces the other parameters", user.userid
            )
        return parm

    def _with_devices_visible(self, guest: GuestSpec, parameters: list[str]) -> list[str]:
        """On z/VM an initrd frees the DASD that it needs. It would not know of our devices."""
        hiding = [text for text in parameters if name_of(text) == "cio_ignore"]
        dropped = [
            text for text in hiding if "all" in values_of("cio_ignore", [text])[0].split(",")
        ]
        if dropped:
            note = "cio_ignore=all is left out, because it would hide the virtio disks and network"
            self._notes.add(note, guest.userid)
        elif hiding:
            self._notes.add("cio_ignore hides any virtio disk at those numbers", guest.userid)
        return [text for text in parameters if text not in dropped]

    def _fit_for_the_built_guest(self, guest: GuestSpec, parameters: list[str]) -> list[str]:
        if dropped := sorted(_NOT_FOR_THE_BUILT_GUEST.intersection(map(name_of, parameters))):
            note = f"the built guest ignores the parameters {', '.join(dropped)}"
            self._notes.add(note, guest.userid)
        return [text for text in parameters if name_of(text) not in _NOT_FOR_THE_BUILT_GUEST]
