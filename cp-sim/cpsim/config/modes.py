"""Modes: which mechanisms of memory cooperation a system uses."""

from dataclasses import dataclass, field
from typing import Literal

from cpbase.errors import InputError
from cpbase.sample import Hints
from cpbase.words import nearest
from cpsim.spec import Intercept
from vmrm.decision import BalloonKind, PolicyName


@dataclass(frozen=True)
class Mechanism:
    # What guests tell CP with ESSA: their free pages, or their clean page cache too.
    hints: Literal["unused", "volatile"] | None = None
    # What VMRM moves, and by which policy if not the classic one.
    balloon: BalloonKind | None = None
    policy: PolicyName | None = None
    reports_free_pages: bool = False
    # The guest moves CMM1's balloon itself.
    runs_cpuplugd: bool = False
    # No group can have it to itself.
    is_system_wide: bool = False


MECHANISMS = {
    "partition": Mechanism(is_system_wide=True),
    "cmm1": Mechanism(balloon="cmm1"),
    "cpuplugd": Mechanism(runs_cpuplugd=True),
    "cmma": Mechanism(hints="volatile"),
    "cmma-unused": Mechanism(hints="unused"),
    "fpr": Mechanism(reports_free_pages=True),
    "balloon": Mechanism(balloon="virtio"),
    "ksm": Mechanism(is_system_wide=True),
    "mom": Mechanism(policy="mom", is_system_wide=True),
    "guarded": Mechanism(policy="guarded", is_system_wide=True),
}
_NAMED = {"none": set(), **{name: {name} for name in MECHANISMS}, "both": {"cmm1", "cmma"}}
MODE_NAMES = tuple(_NAMED)

# Why a mode has at most one mechanism with each of these fields.
_RIVALS = {
    "hints": "cmma marks pages volatile and cmma-unused does not",
    "balloon": "VMRM moves one balloon in each guest, CMM1's or the virtio one",
    "policy": "VMRM follows one policy at a time",
}


@dataclass(frozen=True)
class Mode:
    """Two spellings of one combination, such as `both` and `cmm1+cmma`, are equal."""

    name: str = field(compare=False)
    mechanisms: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "Mode":
        names = [_known_name(part) for part in text.split("+")]
        mechanisms = frozenset[str]().union(*(_NAMED[name] for name in names))
        if "none" in names and mechanisms:
            raise InputError(f"mode {text!r} contradicts itself; leave out none, or use it alone")
        mode = cls("+".join(dict.fromkeys(names)), mechanisms)
        for slot, reason in _RIVALS.items():
            if sum(bool(getattr(each, slot)) for each in mode._parts) > 1:
                raise InputError(f"mode {text!r} contradicts itself: {reason}; keep one of them")
        needs_balloon = mode.policy != "classic" and not mode.balloon
        if mode.cpuplugd and (mode.balloon or needs_balloon):
            reason = "cpuplugd and VMRM would fight over the guest's size"
            raise InputError(f"mode {text!r} contradicts itself: {reason}; keep one of them")
        return cls(mode.name, mechanisms | {"balloon"}) if needs_balloon else mode

    def within(self, run: "Mode") -> "Mode":
        """A group's own mode in a run. The run's policy reaches it only if it has a balloon."""
        shared = {n for n in run.system_wide if self.balloon or not MECHANISMS[n].policy}
        return Mode.parse("+".join(sorted(self.mechanisms | shared)) or "none")

    @property
    def _parts(self) -> list[Mechanism]:
        return [MECHANISMS[name] for name in self.mechanisms]

    @property
    def system_wide(self) -> list[str]:
        return sorted(name for name in self.mechanisms if MECHANISMS[name].is_system_wide)

    @property
    def partition(self) -> bool:
        """Each guest is defined with an equal share of real storage."""
        return "partition" in self.mechanisms

    @property
    def ksm(self) -> bool:
        return "ksm" in self.mechanisms

    @property
    def balloon(self) -> BalloonKind | None:
        return next((each.balloon for each in self._parts if each.balloon), None)

    @property
    def policy(self) -> PolicyName:
        return next((each.policy for each in self._parts if each.policy), "classic")

    @property
    def fpr(self) -> bool:
        return any(each.reports_free_pages for each in self._parts)

    @property
    def cpuplugd(self) -> bool:
        return any(each.runs_cpuplugd for each in self._parts)

    @property
    def hints(self) -> Hints:
        return next((each.hints for each in self._parts if each.hints), "none")

    @property
    def essa(self) -> bool:
        return self.hints != "none"

    @property
    def volatile(self) -> bool:
        return self.hints == "volatile"

    @property
    def intercepts(self) -> tuple[Intercept, ...]:
        needs: dict[Intercept, bool] = {
            "ESSA": self.essa,
            "DIAGNOSE X'10'": self.balloon == "cmm1" or self.cpuplugd,
        }
        return tuple(name for name, is_needed in needs.items() if is_needed)

    def __str__(self) -> str:
        return self.name


def parse_modes(text: str) -> list[Mode]:
    """The modes in a list such as `none,cmm1,both`, each once."""
    modes = [Mode.parse(part) for part in text.split(",") if part.strip()]
    if not modes:
        raise InputError(f"no mode is named; choose from {', '.join(MODE_NAMES)}")
    return list(dict.fromkeys(modes))


def _known_name(text: str) -> str:
    name = text.strip().lower().replace("_", "-")
    if name in _NAMED:
        return name
    guess = nearest(name, MODE_NAMES)
    hint = f"did you mean {guess}? The" if guess else "the"
    raise InputError(
        f"unknown mode {text.strip()!r}; {hint} modes are {', '.join(MODE_NAMES)}, joined with +"
    )
