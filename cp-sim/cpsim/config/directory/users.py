"""Combines each USER or IDENTITY with its subconfiguration and profile."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

from cpbase.errors import FileError
from cpbase.units import MIB, format_size
from cpbase.words import nearest, some_of
from cpsim.config.directory.entries import read_entries
from cpsim.config.directory.model import Directory, Entry, User
from cpsim.spec import MAX_CPUS

Value = TypeVar("Value")

DEFAULT_STORAGE_BYTES = 1 * MIB
MOST_GUESSES = 20
# Users, disks and commands, once profiles and pools are applied.
MOST_ITEMS = 1_000_000


def load_directory(path: Path, system: str | None = None) -> Directory:
    """`system` chooses among an IDENTITY's BUILD ON statements. Raises `InputError`."""
    entries, no_effect, warnings = read_entries(path)
    index = _Index(path, list(islice(_with_pools(entries), MOST_ITEMS + 1)), system)
    layered = [index.layers_of(entry) for entry in index.by_kind["USER"].values()]
    _refuse_too_many(path, layered)
    warnings += [f"{entry.name}: {warning}" for entry in entries for warning in entry.warnings]
    users = {user.userid: user for user in (_combine(layers, warnings) for layers in layered)}
    systems = list(dict.fromkeys(name for entry in entries for name in entry.subconfigs))
    profiles = [*index.by_kind["PROFILE"]]
    return Directory(path, users, profiles, systems, no_effect, warnings + index.warnings())


def _with_pools(entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        if pool := entry.pool:
            profiles = [pool.profile, *entry.profiles]
            yield from (
                replace(entry, name=f"{entry.name}{n:05}", profiles=profiles) for n in pool.numbers
            )
        else:
            yield entry


def _refuse_too_many(path: Path, layered: list[list[Entry]]) -> None:
    layers = (layer for each in layered for layer in each)
    items = len(layered) + sum(len(layer.disks) + len(layer.commands) for layer in layers)
    if items >= MOST_ITEMS:
        problem = (
            f"with its profiles applied it has {items:,} users, disks and commands, and the limit "
            f"is {MOST_ITEMS:,}; leave out the entries that you do not need"
        )
        raise FileError(path, None, problem)


class _Index:
    """Finds entries by name, and remembers which were asked for in vain."""

    def __init__(self, path: Path, entries: list[Entry], system: str | None) -> None:
        self.by_kind: dict[str, dict[str, Entry]] = {"USER": {}, "PROFILE": {}, "SUBCONFIG": {}}
        self._system = system
        self._missing: dict[tuple[str, str], list[str]] = defaultdict(list)
        if not entries:
            problem = "no USER statement; add one, as in USER LINUX01 AUTOONLY 512M 1G G"
            raise FileError(path, None, problem)
        for entry in entries:
            kind = "USER" if entry.kind == "IDENTITY" else entry.kind
            first = self.by_kind[kind].setdefault(entry.name, entry)
            if first is not entry:
                problem = f"{entry.name} is already defined on line {first.line}; rename one"
                raise FileError(path, entry.line, problem)

    def layers_of(self, user: Entry) -> list[Entry]:
        """The entries that describe a user. A later one overrides an earlier one."""
        own = [user, *self._find("SUBCONFIG", self._subconfig_of(user), user)]
        profiles = dict.fromkeys(name for entry in own for name in entry.profiles)
        return [*self._find("PROFILE", profiles, user), *own]

    def warnings(self) -> list[str]:
        warnings: list[str] = []
        for (kind, name), userids in self._missing.items():
            guess = nearest(name, self.by_kind[kind]) if len(warnings) < MOST_GUESSES else None
            hint = f" (did you mean {guess}?)" if guess else ""
            warnings.append(
                f"{kind.lower()} {name} is not in this file{hint}; going on without it for "
                f"{some_of(userids)}"
            )
        return warnings

    def _subconfig_of(self, user: Entry) -> list[str]:
        if self._system:
            chosen = user.subconfigs.get(self._system) or user.subconfigs.get("*")
            return [chosen] if chosen else []
        names = list(user.subconfigs.values())
        return ([name for name in names if name in self.by_kind["SUBCONFIG"]] or names)[:1]

    def _find(self, kind: str, names: Iterable[str], user: Entry) -> list[Entry]:
        found = []
        for name in names:
            if entry := self.by_kind[kind].get(name):
                found.append(entry)
            else:
                self._missing[kind, name].append(user.name)
        return found


def _combine(layers: list[Entry], warnings: list[str]) -> User:
    own = next(layer for layer in layers if layer.kind != "PROFILE")
    storage, max_storage, standby, reserved = _storage(own.name, layers, warnings)
    cpus, max_cpus = _cpus(own.name, layers, warnings)
    return User(
        userid=own.name,
        nolog=own.nolog,
        storage_bytes=storage,
        max_storage_bytes=max_storage,
        standby_bytes=standby,
        reserved_bytes=reserved,
        classes=_last([layer.classes for layer in layers]) or "G",
        machine=_last([layer.machine for layer in layers]),
        cpus=cpus,
        max_cpus=max_cpus,
        memassist=_last([layer.memassist for layer in layers]) is not False,
        ipl=_last([layer.ipl for layer in layers]),
        profiles=own.profiles,
        disks={device: disk for layer in layers for device, disk in layer.disks.items()},
        commands=[text.replace("&USERID", own.name) for layer in layers for text in layer.commands],
        no_effect=sorted({name for layer in layers for name in layer.no_effect}),
    )


def _last(values: list[Value | None]) -> Value | None:
    return next((value for value in reversed(values) if value is not None), None)


def _storage(userid: str, layers: list[Entry], warnings: list[str]) -> tuple[int, int, int, int]:
    """Its size, its maximum, and its standby and reserved storage."""
    standby = reserved = 0
    storage = _last([layer.storage_bytes for layer in layers])
    maximum = _last([layer.max_storage_bytes for layer in layers])
    defined = _last([layer.defined_storage for layer in layers])
    if storage is None:
        storage = DEFAULT_STORAGE_BYTES
    elif maximum is not None and storage > maximum:
        warnings.append(f"{userid}: its storage is cut to its maximum, {format_size(maximum)}")
        storage = maximum
    if defined:
        asked = defined.initial_bytes or storage
        size = (maximum or storage) if asked == "maximum" else asked
        rest = max(0, (maximum or 0) - size - defined.reserved_bytes)
        offered = rest if defined.standby_bytes == "remainder" else defined.standby_bytes
        if maximum is not None and (total := size + offered + defined.reserved_bytes) > maximum:
            warnings.append(
                f"{userid}: DEFINE STORAGE {format_size(total)} is ignored, "
                f"because the maximum is {format_size(maximum)}; raise the maximum"
            )
        else:
            storage, standby, reserved = size, offered, defined.reserved_bytes
    return storage, max(storage + standby + reserved, maximum or 0), standby, reserved


def _cpus(userid: str, layers: list[Entry], warnings: list[str]) -> tuple[int, int]:
    listed = {address for layer in layers for address in layer.cpu_addresses} or {0}
    wanted = len(listed.union(*[layer.defined_cpu_addresses for layer in layers]))
    stated = _last([layer.max_cpus for layer in layers])
    allowed = max(len(listed), stated or MAX_CPUS)
    if wanted > allowed:
        warnings.append(f"{userid}: DEFINE CPU stops at {allowed}; raise the number on MACHINE")
    cpus = min(wanted, allowed)
    return cpus, max(cpus, stated or 0)
