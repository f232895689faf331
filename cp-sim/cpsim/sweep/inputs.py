"""Digests of the user's files that a run reads, so that a sweep notices when they change."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from cpbase.errors import InputError
from cpbase.files import digest_of
from cpsim.build.cache import file_digest
from cpsim.config.experiment import Experiment
from cpsim.config.guests.equipment import room_for
from cpsim.config.system import change_times, stored_images
from vmrm.ksm.conf import load_conf
from vmrm.mom.reader import read_program

# By the file's path.
Digests = dict[str, str]


class Inputs:
    """Reads each file once, however many runs use it. `out` is no input, wherever it lies."""

    def __init__(self, out: Path) -> None:
        self._out = Path(os.path.realpath(out))
        self._known: Digests = {}

    def of(self, experiment: Experiment) -> Digests:
        readers = dict(self._readers(experiment))
        for name in readers.keys() - self._known.keys():
            # A cluster's workers may have files that this machine lacks.
            self._known[name] = "unreadable"
            with suppress(InputError, OSError):
                self._known[name] = digest_of(readers[name]())
        return {name: self._known[name] for name in readers}

    def _readers(self, experiment: Experiment) -> Iterator[tuple[str, Callable[[], object]]]:
        vmrm, conf = experiment.vmrm, experiment.ksm.conf
        if vmrm.policy:
            yield ", ".join(vmrm.policy), lambda: read_program(vmrm.policy_paths).sha256
        if conf:
            yield conf, lambda: load_conf(Path(conf)).values()
        if rules := experiment.cpuplugd.conf:
            yield rules, lambda: experiment.cpuplugd.rules().values
        for group in experiment.server_groups():
            if folder := group.workload.work.copied_folder:
                yield folder, partial(self._copied_from, Path(folder))
        for path in _named_files(experiment):
            yield str(path), partial(file_digest, path)
        # These are too large to read, and whatever writes to one changes its time.
        for path, changed_at in change_times(stored_images(experiment)).items():
            yield str(path), partial(str, changed_at)

    def _copied_from(self, top: Path) -> list[object]:
        room_for(top)  # It refuses a folder that is too large to read.
        entries = list[object]()
        for parent, folders, files in os.walk(top):
            folders[:] = sorted(name for name in folders if Path(parent, name) != self._out)
            for path in (Path(parent, name) for name in [*folders, *sorted(files)]):
                entries.append([str(path.relative_to(top)), *_entry(path)])
        return entries


def changes(before: Digests, now: Digests) -> list[str]:
    return [name for name, digest in now.items() if before.get(name) != digest]


def _named_files(experiment: Experiment) -> set[Path]:
    boots = (*experiment.ipl.values(), *experiment.users.values())
    tables = (*boots, *(group.table for group in experiment.server_groups()))
    paths = [experiment.vmrm.config, experiment.directory.file if experiment.directory else None]
    paths += [path for table in tables for path in (table.kernel, table.initrd)]
    return set(filter(None, [*paths, *(boot.parmfile for boot in boots)]))


def _entry(path: Path) -> tuple[int, str]:
    """As the guest gets it: a link stays a link, and a program keeps its permissions."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return mode, str(path.readlink())
    return mode, file_digest(path) if stat.S_ISREG(mode) else ""
