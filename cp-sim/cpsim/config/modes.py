"""Modes: which kinds of memory cooperation a system uses."""

from dataclasses import dataclass, field

from cpsim.errors import InputError
from vmrm.textfile import nearest

_MECHANISMS: dict[str, frozenset[str]] = {
    "none": frozenset(),
    "partition": frozenset({"partition"}),
    "cmm1": frozenset({"cmm1"}),
    "cmma": frozenset({"cmma"}),
    "cmma-unused": frozenset({"cmma-unused"}),
    "both": frozenset({"cmm1", "cmma"}),
}
MODE_NAMES = tuple(_MECHANISMS)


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
        if {"cmma", "cmma-unused"} <= mechanisms:
            raise InputError(
                f"mode {text!r} contradicts itself: cmma marks pages volatile and cmma-unused "
                "does not; keep one of them"
            )
        return cls("+".join(dict.fromkeys(names)), mechanisms)

    @property
    def partition(self) -> bool:
        """Each guest is defined with an equal share of real storage."""
        return "partition" in self.mechanisms

    @property
    def cmm1(self) -> bool:
        """VMRM runs and moves the guests' balloons."""
        return "cmm1" in self.mechanisms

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
