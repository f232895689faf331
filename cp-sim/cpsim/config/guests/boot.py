"""Decides what each guest's IPL loads, and with which kernel parameters of its own."""

from dataclasses import replace
from functools import cache

from cpbase.errors import InputError
from cpsim.config.directory import User
from cpsim.config.experiment import Experiment
from cpsim.config.guests.notes import Notes
from cpsim.config.installation import Boot, Linux
from cpsim.config.parmfile import load_parm_file, name_of, split_parameters, values_of
from cpsim.spec import GuestSpec

# A real guest's values for these describe disks and consoles that the built guest does not have.
_NOT_FOR_THE_BUILT_GUEST = frozenset(
    {"root", "rootfstype", "rootflags", "rw", "init", "console", "conmode", "cio_ignore"}
)
_BUILT_GUEST = Boot(root="built")


class BootPlanner:
    def __init__(self, experiment: Experiment, notes: Notes) -> None:
        self._experiment = experiment
        self._notes = notes
        self._load_parm_file = cache(load_parm_file)

    def booting(self, guest: GuestSpec, linux: Linux, user: User | None = None) -> GuestSpec:
        """What its group names in `linux` overrides what a user's IPL statement leads to."""
        boot = self._mapping(user) if user else _BUILT_GUEST
        if user and boot is None and not linux.kernel:
            ipl = f"IPL {user.ipl.target} is not mapped" if user.ipl else "no IPL statement"
            self._notes.add(f"{ipl}, so cpsim's built Linux guest boots", user.userid)
        boot = boot or _BUILT_GUEST
        own = [*self._from_parm_file(boot), *boot.parameters]
        own = [*(self._with_ipl_statement(user, own) if user else own), *linux.parameters]
        kernel, initrd = linux.kernel or boot.kernel, linux.initrd or boot.initrd
        built_root = boot.root == "built" if boot.root else not values_of("root", own)
        if built_root and not kernel:
            own = self._fit_for_the_built_guest(guest, own)
        parameters = tuple(self._with_devices_visible(guest, own))
        return replace(
            guest, kernel=kernel, initrd=initrd, parameters=parameters, built_root=built_root
        )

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
