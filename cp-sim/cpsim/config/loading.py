"""Reads an experiment, a system file or a user directory. Each becomes an `Experiment`."""

from collections.abc import Sequence
from pathlib import Path

from cpbase.errors import InputError
from cpsim.config.document import Document
from cpsim.config.experiment import Experiment
from cpsim.config.guests.logons import choose_logons, read_directory
from cpsim.config.guests.references import check_references
from cpsim.config.guests.sizing import sized_for
from cpsim.config.installation import Machine
from cpsim.config.kinds import kind_of, refuse_other_kind
from cpsim.config.modes import Mode, parse_modes
from cpsim.config.servers import Group


def load_experiment(path: Path, overrides: Sequence[str] = ()) -> Experiment:
    """Applies each `KEY=VALUE`. Raises `InputError` naming every fault."""
    document = _read_document(Path(path), overrides)
    experiment = document.validate(Experiment)
    _check_kinds(experiment, document.path)
    if experiment.vmrm.config:
        run = experiment.run.with_defaults(mode=Mode.parse("both"))
        experiment = experiment.model_copy(update={"run": run})
    check_references(document, experiment)
    return _with_directory(experiment) if experiment.directory else experiment


def _read_document(path: Path, overrides: Sequence[str]) -> Document:
    if kind_of(path, otherwise="experiment") != "directory":
        refuse_other_kind(path, "experiment", "system")
        return Document.read(path, overrides)
    document = Document(path, {"directory": {"file": str(path.absolute())}})
    document.override(overrides)
    return document


def _check_kinds(experiment: Experiment, given: Path) -> None:
    if experiment.directory and not experiment.directory.file.samefile(given):
        refuse_other_kind(experiment.directory.file, "directory")
    if experiment.vmrm.config:
        refuse_other_kind(experiment.vmrm.config, "vmrm")
    boots = (*experiment.ipl.values(), *experiment.users.values())
    for parmfile in {boot.parmfile for boot in boots if boot.parmfile}:
        refuse_other_kind(parmfile, "parm")


def _with_directory(experiment: Experiment) -> Experiment:
    """Fills in who logs on, a group for those whom none names, and the sizes that were left out."""
    assert experiment.directory
    started, waiting = choose_logons(experiment, read_directory(experiment.directory))
    guests = {user.userid: Machine(storage=user.storage_bytes, cpus=user.cpus) for user in started}
    system = sized_for(experiment.system, started, waiting)
    return experiment.model_copy(
        update={
            "directory": experiment.directory.model_copy(update={"guests": guests}),
            "system": system,
            "disks": experiment.disks.scaled_to(system),
            "model": experiment.model.scaled_to(system),
        }
        | ({"groups": _with_the_rest(experiment, list(guests))} if experiment.groups else {})
    )


def _with_the_rest(experiment: Experiment, userids: list[str]) -> dict[str, Group]:
    groups = experiment.groups
    is_anyone_left = not all(map(experiment.group_naming, userids))
    takers = [name for name, group in groups.items() if not group.users]
    if len(takers) > 1 or (takers and not is_anyone_left):
        raise InputError(f"groups.{takers[-1]}: no guest is left for it; name some in its `users`")
    if takers or not is_anyone_left:
        return groups
    name = "others"
    while name in groups:
        name += "_"
    return groups | {name: Group().completed(experiment.servers, experiment.workload)}


def in_one_mode(file: Path, mode: str | None, overrides: Sequence[str]) -> Experiment:
    experiment = load_experiment(file, overrides)
    return experiment if mode is None else experiment.with_mode(Mode.parse(mode))


def in_each_mode(file: Path, modes: str, overrides: Sequence[str]) -> list[Experiment]:
    return [*map(load_experiment(file, overrides).with_mode, parse_modes(modes))]
