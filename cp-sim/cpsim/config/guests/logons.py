"""Which users of a directory log on at the start, and which wait for XAUTOLOG."""

from functools import lru_cache
from pathlib import Path

from cpbase.errors import InputError
from cpbase.words import some_of
from cpsim.config.directory import Directory, User, load_directory
from cpsim.config.experiment import Experiment
from cpsim.config.guests.notes import Notes
from cpsim.config.installation import DirectoryTable
from vmrm.config import matches

DEFAULT_LOGONS = 8
MOST_LOGONS = 256
# Every sample describes each user, whether or not it is logged on.
MOST_WAITING = 1000


def read_directory(table: DirectoryTable) -> Directory:
    """A command needs it several times, and a large one takes seconds to read."""
    return _read(table.file, table.system, hash(table.file.read_bytes()))


@lru_cache(maxsize=1)
def _read(path: Path, system: str | None, _contents: int) -> Directory:
    return load_directory(path, system)


def choose_logons(
    experiment: Experiment, directory: Directory, notes: Notes | None = None
) -> tuple[list[User], list[User]]:
    """Returns the users that log on, and those that wait."""
    assert experiment.directory
    notes, patterns = notes or Notes(), experiment.directory.logon
    users = _runnable(directory, notes)

    def rank(user: User) -> tuple[bool, bool]:
        has_table = user.userid in experiment.users or (
            user.ipl and user.ipl.target in experiment.ipl
        )
        return not experiment.group_naming(user.userid), not has_table

    ranked = sorted(users, key=rank)
    if patterns is None:
        started = ranked[: max(DEFAULT_LOGONS, sum(not rank(user)[0] for user in users))]
    else:
        started = [user for user in users if any(matches(p, user.userid) for p in patterns)]
    if len(started) > MOST_LOGONS:
        raise InputError(
            f"{'directory.logon names' if patterns else 'the groups name'} {len(started)} users, "
            f"over the limit of {MOST_LOGONS}; name fewer, and XAUTOLOG others as you need them"
        )
    userids = {user.userid for user in started}
    return started, _waiting([user for user in ranked if user.userid not in userids], notes)


def _runnable(directory: Directory, notes: Notes) -> list[User]:
    runnable = []
    for user in directory.users.values():
        if obstacle := user.obstacle:
            notes.add(f"cannot run: {obstacle}", user.userid)
        else:
            runnable.append(user)
    if not runnable:
        example = "USER LINUX01 AUTOONLY 512M 1G G"
        headline = f"{directory.path}: no entry can run here; add one such as {example}"
        raise InputError("\n".join([headline, *notes.lines()[:DEFAULT_LOGONS]]))
    return runnable


def _waiting(others: list[User], notes: Notes) -> list[User]:
    userids = [user.userid for user in others]
    choose = "choose with --set directory.logon=ID,ID"
    if waiting := userids[:MOST_WAITING]:
        notes.add(f"not logged on: {some_of(waiting)}; use XAUTOLOG, or {choose}")
    if left_out := userids[MOST_WAITING:]:
        notes.add(f"only {MOST_WAITING} users can wait, so not {some_of(left_out)}; {choose}")
    return others[:MOST_WAITING]
