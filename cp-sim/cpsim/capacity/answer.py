"""Asks the question in every mode and under the kindest and harshest assumptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import GIB, MIB, format_size
from cpsim.capacity.assumptions import Assumption, assumptions_of
from cpsim.capacity.goals import Goal, Point, in_words, parse_goals
from cpsim.capacity.search import MOST_GUESTS, Search, Searcher
from cpsim.capacity.slices import parts_of, slice_of
from cpsim.config.effect import unused_settings
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode
from cpsim.experiment import engines
from cpsim.host import host_processors
from cpsim.sweep.workers import processes
from cpsim.types import Progress

USUAL_MODES = "none,cmma-unused,cmm1,cmma,both"
# Of the answer, of the ends of its range, and of one assumption's effect.
PRECISION, RANGE_PRECISION, EFFECT_PRECISION = 0.03, 0.1, 0.15
NEVER_COMPARED = (
    "These figures are modelled. cpsim has never been compared with a running z/VM, so take them "
    "as a reason to try, and not as a size to order."
)


@dataclass(frozen=True)
class InMode:
    fits: int
    low: int
    high: int
    limit: str
    # False for what a distribution's kernel does today.
    needs_volatile_pages: bool
    # The rest is for `fits` guests. IBM's ratio is their sizes over real storage.
    overcommit: float
    instantiated_over_real: float | None
    paging_rule_mib: int
    paging_used_mib: int | None
    curve: list[Point]


@dataclass(frozen=True)
class Effect:
    """Of one assumption at its harshest, on the first mode."""

    topic: str
    fits: int
    how_to_measure: str


@dataclass(frozen=True)
class Answer:
    engine: str
    group: str
    present: int
    goals: list[str]
    modes: dict[str, InMode]
    # The one that matters most is first.
    assumptions: list[Effect]
    notes: list[str]


@dataclass(frozen=True)
class Question:
    """Making one checks all that the user gave, and runs nothing."""

    group: str
    modes: Sequence[Mode]
    goals: Sequence[Goal]
    experiment: Experiment
    kindest: Experiment
    harshest: Experiment
    one_by_one: dict[Assumption, Experiment]

    @classmethod
    def read(
        cls,
        file: Path,
        overrides: Sequence[str],
        group: str,
        modes: Sequence[Mode],
        goals: Sequence[str],
    ) -> "Question":
        def assuming(*settings: str) -> Experiment:
            try:
                return load_experiment(file, [*overrides, *settings])
            except InputError as error:
                raise InputError(f"{error}\nThat value is from [assumed] in {file}.") from None

        experiment, group = load_experiment(file, overrides), group.lower()
        if group not in (names := [each.name for each in experiment.server_groups()]):
            raise InputError(f"--grow {group}: the groups of {file} are {', '.join(names)}")
        for mode in modes:
            engines.checked(slice_of(experiment, parts_of(experiment), mode).experiment, "model")
        known = {text.partition("=")[0].strip().lower() for text in overrides}
        assumed = assumptions_of(experiment, known)
        return cls(
            group,
            modes,
            parse_goals(goals, experiment),
            experiment,
            assuming(*(setting for each in assumed for setting in each.kindest)),
            assuming(*(setting for each in assumed for setting in each.harshest)),
            {each: assuming(*each.harshest) for each in assumed},
        )


def answer(question: Question, progress: Progress) -> Answer:
    with processes("model", host_processors()) as start:
        return _answer(question, Searcher(question.group, question.goals, start, progress))


def _answer(question: Question, searcher: Searcher) -> Answer:
    experiment = question.experiment
    present = sum(part.count for part in parts_of(experiment) if part.group == question.group)
    stated = [Search("as written", experiment, mode, present, PRECISION) for mode in question.modes]
    searcher.finish(stated)

    def below(search: Search, label: str, harsher: Experiment, precision: float) -> Search:
        return Search(label, harsher, search.mode, search.fits, precision, too_many=search.fits + 1)

    lows, highs, effects = stated, stated, {}
    if question.one_by_one:
        lows = [below(each, "harshest", question.harshest, RANGE_PRECISION) for each in stated]
        highs = [
            Search("kindest", question.kindest, s.mode, s.too_many, RANGE_PRECISION, s.fits)
            for s in stated
        ]
        effects = {
            each: below(stated[0], each.topic, harsher, EFFECT_PRECISION)
            for each, harsher in question.one_by_one.items()
        }
        searcher.finish([*lows, *highs, *effects.values()])
    ranked = sorted(effects.items(), key=lambda each: each[1].fits + each[1].too_many)
    return Answer(
        "model",
        question.group,
        present,
        in_words(question.goals),
        {
            search.mode.name: _in_mode(question, search, low, high)
            for search, low, high in zip(stated, lows, highs, strict=True)
        },
        [Effect(each.topic, search.fits, each.how_to_measure) for each, search in ranked],
        _notes(question, searcher.most_slices, [*stated, *lows, *highs]),
    )


def _in_mode(question: Question, search: Search, low: Search, high: Search) -> InMode:
    parts = parts_of(question.experiment, question.group, search.fits)
    storage = question.experiment.system.storage
    defined = sum(part.count * part.table.storage for part in parts)
    virtual_disks = sum(
        part.count * (part.table.storage if part.table.swap is None else part.table.swap)
        for part in parts
        if part.table.swap_on_vdisk
    )
    last, beyond = search.at(search.fits), search.at(search.too_many)
    return InMode(
        fits=search.fits,
        low=low.fits,
        high=search.fits if high is search else high.too_many - 1,
        limit=(beyond and beyond.limit) or f"nothing, up to the {MOST_GUESTS} that cpsim tries",
        needs_volatile_pages=search.mode.volatile,
        overcommit=round(defined / storage, 2),
        instantiated_over_real=round(last.instantiated_mib * MIB / storage, 2) if last else None,
        paging_rule_mib=round(
            (1.01 * (defined + virtual_disks) + min(storage / 10, 4 * GIB)) / MIB
        ),
        paging_used_mib=round(last.paging_mib) if last else None,
        curve=sorted(search.points, key=lambda point: point.count),
    )


def _notes(question: Question, slices: float, searches: Sequence[Search]) -> list[str]:
    experiment = question.experiment
    moded = [
        experiment.with_mode(mode).model_copy(update={"assumed": {}}) for mode in question.modes
    ]
    notes = [NEVER_COMPARED, *(f"{each}." for each in unused_settings(moded, "model"))]
    if slices > 1:
        size = format_size(round(experiment.system.storage / slices / MIB) * MIB)
        notes.append(f"The model ran one of {slices:.3g} equal slices of the system, with {size}.")
    if experiment.directory or experiment.vmrm.config:
        notes.append("The directory's commands and a VMRM CONFIG's choice of guests are left out.")
    bounds = (s.at(count) for s in searches for count in (s.fits, s.too_many))
    if any(point and not point.settled for point in bounds):
        notes.append("Some runs at the limit had not settled; a longer run.settle may move it.")
    if not question.one_by_one:
        notes.append("Nothing is listed as assumed, so each range is one number.")
    return notes
