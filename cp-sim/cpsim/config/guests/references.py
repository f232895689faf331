"""Checks that what an experiment names is in its directory: a typo must not pass unnoticed."""

from collections.abc import Collection, Iterator

from cpbase.errors import InputError
from cpbase.words import nearest, some_of
from cpsim.config.directory import Directory, Link, Minidisk
from cpsim.config.document import Document
from cpsim.config.experiment import Experiment
from cpsim.config.guests.logons import choose_logons, read_directory
from cpsim.config.tomltext import Key
from vmrm.config import matches

Fault = tuple[Key, str]


def check_references(document: Document, experiment: Experiment) -> None:
    faults = [*_misplaced_keys(experiment)]
    if experiment.directory:
        directory = read_directory(experiment.directory)
        for check in (_directory_faults, _mapping_faults, _user_faults):
            faults += check(experiment, directory)
        faults = faults or [*_group_faults(experiment, directory)]
    if faults:
        raise InputError("\n".join(document.fault(key, problem) for key, problem in faults))


def _misplaced_keys(experiment: Experiment) -> Iterator[Fault]:
    groups = {("groups", name): group for name, group in experiment.groups.items()}
    if experiment.directory:
        for place, table in [(("servers",), experiment.servers), *groups.items()]:
            for key in sorted(table.model_fields_set & {"count", "storage", "cpus"}):
                yield (*place, key), "the directory decides this; choose guests with `users`"
        return
    needs = "this needs a user directory; name one in directory.file"
    yield from (((*place, "users"), needs) for place, group in groups.items() if group.users)
    yield from (((key,), needs) for key in ("volumes", "ipl", "users") if getattr(experiment, key))


def _group_faults(experiment: Experiment, directory: Directory) -> Iterator[Fault]:
    started = [user.userid for user in choose_logons(experiment, directory)[0]]
    for name, group in experiment.groups.items():
        key = "groups", name, "users"
        for pattern in group.users or ():
            if not any(matches(pattern, userid) for userid in started):
                yield key, _unable(pattern, directory) or f"{pattern} is not in directory.logon"
        for userid in filter(group.names, started):
            if (first := experiment.group_naming(userid)) != name:
                yield key, f"{userid} is in group {first} too; keep it in one of them"
                break


def _unable(pattern: str, directory: Directory) -> str | None:
    """Why nobody of that name can run."""
    users = [user for userid, user in directory.users.items() if matches(pattern, userid)]
    if not users:
        return _absent(f"no user {pattern}", pattern, directory.users)
    if all(user.obstacle for user in users):
        return f"{users[0].userid} cannot run: {users[0].obstacle}; leave it out"
    return None


def _directory_faults(experiment: Experiment, directory: Directory) -> Iterator[Fault]:
    assert experiment.directory
    system = experiment.directory.system
    if system and directory.systems and not {system, "*"} & {*directory.systems}:
        yield ("directory", "system"), _absent(f"no BUILD ON {system}", system, directory.systems)
    for pattern in experiment.directory.logon or ():
        if problem := _unable(pattern, directory):
            yield ("directory", "logon"), problem


def _mapping_faults(experiment: Experiment, directory: Directory) -> Iterator[Fault]:
    users = directory.users.values()
    disks = (disk for user in users for disk in user.disks.values())
    volumes = {disk.volume for disk in disks if isinstance(disk, Minidisk) and disk.volume}
    for volume in sorted(experiment.volumes.keys() - volumes):
        yield ("volumes", volume), _absent(f"no MDISK on {volume}", volume, volumes)
    targets = {user.ipl.target for user in users if user.ipl}
    for target in sorted(experiment.ipl.keys() - targets):
        yield ("ipl", target), _absent(f"no IPL {target}", target, targets)


def _user_faults(experiment: Experiment, directory: Directory) -> Iterator[Fault]:
    # A pasted entry links to owners that are not in the file, and their disks can be mapped too.
    devices = {userid: set(user.disks) for userid, user in directory.users.items()}
    for user in directory.users.values():
        for disk in user.disks.values():
            if isinstance(disk, Link):
                devices.setdefault(disk.owner, set()).add(disk.owner_device)
    for userid, table in experiment.users.items():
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
