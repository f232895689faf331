"""Decides what each user's IPL loads, and with which kernel parameters."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cpsim.config.directory import User
from cpsim.config.modes import Mode
from cpsim.config.parmfile import (
    cmma_setting,
    load_parm_file,
    name_of,
    split_parameters,
    switches_of,
    values_of,
)
from cpsim.config.site.notes import Notes
from cpsim.config.site.systemfile import Boot, SystemFile
from cpsim.errors import InputError
from cpsim.system.spec import VMRM_USERID

# A real guest's values for these describe disks and consoles that the built guest does not have.
_NOT_FOR_THE_BUILT_GUEST = frozenset(
    {"root", "rootfstype", "rootflags", "rw", "init", "console", "conmode", "cio_ignore"}
)
_BUILT_GUEST = Boot(root="built")


@dataclass(frozen=True)
class Load:
    kernel: Path | None
    initrd: Path | None
    parameters: tuple[str, ...]
    built_root: bool


class BootPlanner:
    """With `mode_wins`, the user chose the mode, so it overrides a guest's own `cmma=`."""

    def __init__(self, settings: SystemFile, mode: Mode, mode_wins: bool, notes: Notes) -> None:
        self._settings = settings
        self._mode = mode
        self._mode_wins = mode_wins
        self._notes = notes
        self._load_parm_file = cache(load_parm_file)

    def is_mapped(self, user: User) -> bool:
        return user.userid in self._settings.users or self._mapping(user) is not None

    def load_for(self, user: User) -> Load:
        boot = self._mapping(user)
        if boot is None:
            ipl = f"IPL {user.ipl.target} is not mapped" if user.ipl else "no IPL statement"
            self._notes.add(f"{ipl}, so cpsim's built Linux guest boots", user.userid)
            boot = _BUILT_GUEST
        own = self._with_ipl_statement(user, [*self._from_parm_file(boot), *boot.parameters])
        built_root = boot.root == "built" if boot.root else not values_of("root", own)
        if built_root and not boot.kernel:
            own = self._fit_for_the_built_guest(user, own)
        own = self._with_devices_visible(user, own)
        self._review_sender(user, own)
        return Load(boot.kernel, boot.initrd, self._with_mode(user, own), built_root)

    def _mapping(self, user: User) -> Boot | None:
        """The user's own table overrides that of its IPL device, key by key."""
        by_device = self._settings.ipl.get(user.ipl.target) if user.ipl else None
        table = self._settings.users.get(user.userid)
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

    def _with_devices_visible(self, user: User, parameters: list[str]) -> list[str]:
        """On z/VM an initrd frees the DASD that it needs. It would not know of our devices."""
        hiding = [text for text in parameters if name_of(text) == "cio_ignore"]
        dropped = [
            text for text in hiding if "all" in values_of("cio_ignore", [text])[0].split(",")
        ]
        if dropped:
            note = "cio_ignore=all is left out, because it would hide the virtio disks and network"
            self._notes.add(note, user.userid)
        elif hiding:
            self._notes.add("cio_ignore hides any virtio disk at those numbers", user.userid)
        return [text for text in parameters if text not in dropped]

    def _review_sender(self, user: User, parameters: list[str]) -> None:
        senders = values_of("cmm.sender", parameters)
        if self._mode.cmm1 and senders and senders[-1].upper() != VMRM_USERID:
            note = f"a guest that ignores VMRM, because its cmm.sender is not {VMRM_USERID}"
            self._notes.add(note, user.userid)

    def _fit_for_the_built_guest(self, user: User, parameters: list[str]) -> list[str]:
        if dropped := sorted(_NOT_FOR_THE_BUILT_GUEST.intersection(map(name_of, parameters))):
            note = f"the built guest ignores the parameters {', '.join(dropped)}"
            self._notes.add(note, user.userid)
        return [text for text in parameters if name_of(text) not in _NOT_FOR_THE_BUILT_GUEST]

    def _with_mode(self, user: User, own: list[str]) -> tuple[str, ...]:
        mode, discards = self._mode, switches_of("page_discard", own)
        contrary = ["cmma"] if cmma_setting(own) not in (None, mode.essa) else []
        if mode.essa and discards and discards[-1] != mode.volatile:
            contrary.append("page_discard")
        for name in contrary:
            if self._mode_wins:
                self._notes.add(f"mode {mode} overrides its {name}= parameter", user.userid)
            else:
                what = "uses no ESSA" if name == "cmma" else "marks nothing volatile"
                self._notes.add(f"it {what} despite mode {mode}, for its {name}=off", user.userid)
        if self._mode_wins:
            return (*mode.kernel_parameters, *(t for t in own if name_of(t) not in contrary))
        return tuple(own) if "cmma" in contrary else (*mode.kernel_parameters, *own)
