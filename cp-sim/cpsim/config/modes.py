"""Modes: which kinds of memory cooperation a system uses."""

from dataclasses import dataclass, field
from typing import Literal

from cpsim.errors import InputError
from cpsim.system.spec import BalloonSpec
from vmrm.textfile import nearest

_MECHANISMS: dict[str, frozenset[str]] = {
    "none": frozenset(),
    "partition": frozenset({"partition"}),
    "cmm1": frozenset({"cmm1"}),
    "cmma": frozenset({"cmma"}),
    "cmma-unused": frozenset({"cmma-unused"}),
    "both": frozenset({"cmm1", "cmma"}),
    "fpr": frozenset({"fpr"}),
    "balloon": frozenset({"balloon"}),
    "ksm": frozenset({"ksm"}),
    "mom": frozenset({"mom"}),
    "guarded": frozenset({"guarded"}),
}
MODE_NAMES = tuple(_MECHANISMS)

_RIVALS = {
    ("cmma", "cmma-unused"): "cmma marks pages volatile and cmma-unused does not",
    ("cmm1", "balloon"): "VMRM moves one balloon in each guest, CMM1's or the virtio one",
    ("mom", "guarded"): "VMRM follows one policy at a time",
}


@dataclass(frozen=True)
class Mode:
    """Two spellings of one combination, such as `both` and `cmm1+cmma`, are equal."""

    name: str = field(compare=False)
    mechanisms: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "Mode":
        names = [_known_name(part) for part in text.split("+")]
        mechanisms = frozenset[str]().union(*(_MECHANISMS[name] for name in names))
        if "none" in names and mechanisms:
            raise InputError(f"mode {text!r} contradicts itself; leave out none, or use it alone")
        for rivals, reason in _RIVALS.items():
            if mechanisms.issuperset(rivals):
                raise InputError(f"mode {text!r} contradicts itself: {reason}; keep one of them")
        if "cmm1" not in mechanisms and mechanisms & {"mom", "guarded"}:
            mechanisms |= {"balloon"}
        return cls("+".join(dict.fromkeys(names)), mechanisms)

    @property
    def partition(self) -> bool:
        """Each guest is defined with an equal share of real storage."""
        return "partition" in self.mechanisms

    @property
    def cmm1(self) -> bool:
        """VMRM moves the guests' CMM1 balloons."""
        return "cmm1" in self.mechanisms

    @property
    def balloon(self) -> bool:
        """VMRM moves the guests' virtio balloons. `mom` and `guarded` imply it, unless `cmm1`."""
        return "balloon" in self.mechanisms

    @property
    def ballooning(self) -> bool:
        """VMRM moves one balloon or the other."""
        return self.cmm1 or self.balloon

    @property
    def fpr(self) -> bool:
        """Guests report their free pages."""
        return "fpr" in self.mechanisms

    @property
    def ksm(self) -> bool:
        """CP merges pages that are the same."""
        return "ksm" in self.mechanisms

    @property
    def policy(self) -> Literal["classic", "mom", "guarded"]:
        if "mom" in self.mechanisms:
            return "mom"
        return "guarded" if "guarded" in self.mechanisms else "classic"

    @property
    def balloon_device(self) -> BalloonSpec | None:
        """Beside `cmm1`, a policy needs the device for its statistics."""
        wanted = self.fpr or self.balloon or self.policy != "classic"
        return BalloonSpec(free_page_reporting=self.fpr) if wanted else None

    @property
    def essa(self) -> bool:
        """Guests tell CP the state of their pages."""
        return self.volatile or "cmma-unused" in self.mechanisms

    @property
    def volatile(self) -> bool:
        """Guests also mark their clean page cache volatile."""
        return "cmma" in self.mechanisms

    @property
    def kernel_parameters(self) -> tuple[str, ...]:
        if not self.essa:
            return ("cmma=off",)  # Linux turns CMMA on unless it is told not to.
        return ("cmma=on",) if self.volatile else ("cmma=on", "page_discard=off")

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
    if name in _MECHANISMS:
        return name
    guess = nearest(name, MODE_NAMES)
    hint = f"did you mean {guess}? The" if guess else "the"
    raise InputError(
        f"unknown mode {text.strip()!r}; {hint} modes are {', '.join(MODE_NAMES)}, joined with +"
    )
