"""Checks that what a system file names is in its directory: a typo must not pass unnoticed."""

from collections.abc import Collection, Iterator

from cpsim.config.directory import Directory, Link, Minidisk
from cpsim.config.document import Document
from cpsim.config.site.systemfile import SystemFile
from cpsim.config.text import some_of
from cpsim.config.tomltext import Key
from cpsim.errors import InputError
from vmrm.config import matches
from vmrm.textfile import nearest

Fault = tuple[Key, str]


def check_references(document: Document, settings: SystemFile, directory: Directory) -> None:
    faults = [
        *_directory_faults(settings, directory),
        *_mapping_faults(settings, directory),
        *_user_faults(settings, directory),
    ]
    if faults:
        raise InputError("\n".join(document.fault(key, problem) for key, problem in faults))


def _directory_faults(settings: SystemFile, directory: Directory) -> Iterator[Fault]:
    system = settings.directory.system
    if system and directory.systems and not {system, "*"} & {*directory.systems}:
        yield ("directory", "system"), _absent(f"no BUILD ON {system}", system, directory.systems)
    for pattern in settings.directory.logon or ():
        user = directory.users.get(pattern)
        if user and user.obstacle:
            yield ("directory", "logon"), f"{pattern} cannot run: {user.obstacle}; leave it out"
        elif not any(matches(pattern, userid) for userid in directory.users):
            yield ("directory", "logon"), _absent(f"no user {pattern}", pattern, directory.users)


def _mapping_faults(settings: SystemFile, directory: Directory) -> Iterator[Fault]:
    users = directory.users.values()
    disks = (disk for user in users for disk in user.disks.values())
    volumes = {disk.volume for disk in disks if isinstance(disk, Minidisk) and disk.volume}
    for volume in sorted(settings.volumes.keys() - volumes):
        yield ("volumes", volume), _absent(f"no MDISK on {volume}", volume, volumes)
    targets = {user.ipl.target for user in users if user.ipl}
    for target in sorted(settings.ipl.keys() - targets):
        yield ("ipl", target), _absent(f"no IPL {target}", target, targets)


def _user_faults(settings: SystemFile, directory: Directory) -> Iterator[Fault]:
    # A pasted entry links to owners that are not in the file, and their disks can be mapped too.
    devices = {userid: set(user.disks) for userid, user in directory.users.items()}
    for user in directory.users.values():
        for disk in user.disks.values():
            if isinstance(disk, Link):
                devices.setdefault(disk.owner, set()).add(disk.owner_device)
    for userid, table in settings.users.items():
        if userid not in devices:
            yield ("users", userid), _absent(f"no user {userid}", userid, directory.users)
            continue
        for device in sorted(table.minidisks.keys() - devices[userid]):
            problem = f"{userid} has no MDISK or LINK at {device:04X}; add one to the directory"
            yield ("users", userid, "minidisks"), problem


def _absent(what: str, name: str, present: Collection[str]) -> str:
    if guess := nearest(name, present):
        return f"the directory has {what}; did you mean {guess}?"
    return f"the directory has {what}; it has {some_of(sorted(present)) or 'none'}"
