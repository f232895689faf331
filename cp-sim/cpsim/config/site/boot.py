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
    value_of,
)
from cpsim.config.site.notes import Notes
from cpsim.config.site.systemfile import Boot, SystemFile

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
        own = [*self._from_parm_file(boot), *boot.parameters, *self._from_ipl_statement(user)]
        built_root = boot.root == "built" if boot.root else value_of("root", own) is None
        if built_root and not boot.kernel:
            own = self._fit_for_the_built_guest(user, own)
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

    def _from_ipl_statement(self, user: User) -> list[str]:
        if user.ipl is None or (not user.ipl.is_device and user.ipl.target.endswith("CMS")):
            return []  # That PARM is for CMS.
        try:
            return split_parameters(user.ipl.parm)
        except ValueError as problem:
            self._notes.add(f"IPL's PARM is ignored: {problem}", user.userid)
            return []

    def _fit_for_the_built_guest(self, user: User, parameters: list[str]) -> list[str]:
        if dropped := sorted(_NOT_FOR_THE_BUILT_GUEST.intersection(map(name_of, parameters))):
            note = f"the built guest ignores the parameters {', '.join(dropped)}"
            self._notes.add(note, user.userid)
        return [text for text in parameters if name_of(text) not in _NOT_FOR_THE_BUILT_GUEST]

    def _with_mode(self, user: User, own: list[str]) -> tuple[str, ...]:
        setting = cmma_setting(own)
        if setting is None or setting == self._mode.essa:
            return (*self._mode.kernel_parameters, *own)
        if not self._mode_wins:
            return tuple(own)
        self._notes.add(f"mode {self._mode} overrides its cmma= parameter", user.userid)
        return (*self._mode.kernel_parameters, *(t for t in own if name_of(t) != "cmma"))
