"""Linux parameter files, and kernel parameters from any source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cpsim.config.text import as_input_errors
from cpsim.config.units import MIB
from vmrm.textfile import RECORD_LENGTH, FileError, read_text

LIMIT_BYTES = 1 * MIB
PORTABLE_LENGTH = 895
# Current kernels take 4095 characters, and cpsim adds a few parameters of its own.
LONGEST = 3500

_PARAMETER = re.compile(r'(?:[^\s"]|"[^"]*")+')
# The kernel reads only the first letter or two of a Boolean.
_SWITCH = re.compile("(?P<on>[yt1]|on)|[nf0]|of", re.IGNORECASE)


@dataclass(frozen=True)
class ParmFile:
    parameters: tuple[str, ...]
    warnings: tuple[str, ...]


def load_parm_file(path: Path) -> ParmFile:
    parameters: list[str] = []
    with as_input_errors():
        for line, text in _joined_lines(path):
            try:
                parameters += split_parameters(text)
            except ValueError as error:
                raise FileError(path, line, str(error)) from None
        length = len(" ".join(parameters))
        if length > LONGEST:
            problem = f"{length} characters are over the limit of {LONGEST}; remove parameters"
            raise FileError(path, None, problem)
    warning = f"{length} characters: older kernels take only {PORTABLE_LENGTH}"
    return ParmFile(tuple(parameters), (warning,) if length > PORTABLE_LENGTH else ())


def find_parameters(text: str) -> list[str]:
    """Splits at blanks outside double quotes."""
    return _PARAMETER.findall(text)


def split_parameters(text: str) -> list[str]:
    """Raises `ValueError` for text that the kernel would misread."""
    if text.count('"') % 2:
        raise ValueError('a quoted value never ends; close it with "')
    parameters = find_parameters(text)
    for parameter in parameters:
        name, _, value = parameter.partition("=")
        if name == "cmma" and not _SWITCH.match(value):
            raise ValueError(f"cmma cannot be {value[:20]!r}; write on, yes, off or no")
    return parameters


def name_of(parameter: str) -> str:
    return parameter.partition("=")[0]


def value_of(name: str, parameters: Iterable[str]) -> str | None:
    """The last value that is given wins."""
    values = [text.partition("=")[2] for text in parameters if name_of(text) == name]
    return values[-1] if values else None


def cmma_setting(parameters: Iterable[str]) -> bool | None:
    switch = _SWITCH.match(value_of("cmma", parameters) or "")
    return switch["on"] is not None if switch else None


def _joined_lines(path: Path) -> list[tuple[int, str]]:
    """A card reader joins records with nothing between, so a full one runs on into the next."""
    lines, fixed_records = read_text(path, LIMIT_BYTES)
    joined: list[tuple[int, str]] = []
    runs_on = False
    for number, text in enumerate(lines, start=1):
        if runs_on:
            joined[-1] = (joined[-1][0], joined[-1][1] + text)
        else:
            joined.append((number, text))
        runs_on = fixed_records and len(text) == RECORD_LENGTH
    return [(number, text) for number, text in joined if not text.lstrip().startswith(("#", "*"))]
