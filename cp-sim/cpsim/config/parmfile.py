"""Linux parameter files, and kernel parameters from any source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import FileError
from cpbase.textfile import RECORD_LENGTH, Text, read_text
from cpbase.units import MIB

LIMIT_BYTES = 1 * MIB
PORTABLE_LENGTH = 895
# Current kernels take 4095 characters, and cpsim adds a few parameters of its own.
LONGEST = 3500
# Where tools that write for the card reader cut a long line.
CUT_COLUMNS = (RECORD_LENGTH - 1, RECORD_LENGTH)

_PARAMETER = re.compile(r'(?:[^\s"]|"[^"]*")+')
# The kernel reads only the first letter or two of a Boolean.
_SWITCH = re.compile("(?P<on>[yt1]|on)|[nf0]|of", re.IGNORECASE)
_MEMORY_SIZE = re.compile(r"(0x[0-9a-f]+|[1-9][0-9]*)([kmgt]?)(?:[@,].*)?", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r'((?:[^"]|"[^"]*")*?)\s#(?:\s.*)?')


@dataclass(frozen=True)
class ParmFile:
    parameters: tuple[str, ...]
    warnings: tuple[str, ...]


def load_parm_file(path: Path) -> ParmFile:
    parameters: list[str] = []
    warnings: list[str] = []
    for line, text in _joined_lines(path, read_text(path, LIMIT_BYTES), warnings):
        if len(text) <= LONGEST and (commented := _TRAILING_COMMENT.fullmatch(text)):
            text = commented[1]
            warnings.append(f"line {line}: what follows # is taken for a comment")
        try:
            parameters += split_parameters(text)
        except ValueError as error:
            raise FileError(path, line, str(error)) from None
    length = len(" ".join(parameters))
    if length > LONGEST:
        problem = f"{length} characters are over the limit of {LONGEST}; remove parameters"
        raise FileError(path, None, problem)
    if length > PORTABLE_LENGTH:
        warnings.append(f"{length} characters: older kernels take only {PORTABLE_LENGTH}")
    return ParmFile(tuple(parameters), tuple(warnings))


def find_parameters(text: str) -> list[str]:
    """Splits at blanks outside double quotes."""
    return _PARAMETER.findall(text)


def split_parameters(text: str) -> list[str]:
    """Raises `ValueError` for text that the kernel would misread."""
    if not text.isascii():
        column = next(at for at, letter in enumerate(text, start=1) if not letter.isascii())
        raise ValueError(
            f"character {column} is not ASCII, so Linux would take the whole command line for "
            "EBCDIC; replace it"
        )
    if text.count('"') % 2:
        raise ValueError('a quoted value never ends; close it with "')
    parameters = find_parameters(text)
    if any(parameter.startswith(("=", "[", "{", "<")) for parameter in parameters):
        raise ValueError(
            "these are not kernel parameters; write NAME=VALUE, with no blank beside ="
        )
    for value in values_of("cmma", parameters):
        if not _SWITCH.match(value):
            raise ValueError(f"cmma cannot be {value[:20]!r}; write on, yes, off or no")
    return parameters


def name_of(parameter: str) -> str:
    """To Linux, - and _ are the same in a name."""
    return parameter.partition("=")[0].strip('"').replace("-", "_")


def values_of(name: str, parameters: Iterable[str]) -> list[str]:
    return [text.partition("=")[2].strip('"') for text in parameters if name_of(text) == name]


def switches_of(name: str, parameters: Iterable[str]) -> list[bool]:
    found = map(_SWITCH.match, values_of(name, parameters))
    return [switch["on"] is not None for switch in found if switch]


def cmma_setting(parameters: Iterable[str]) -> bool | None:
    """Linux starts with CMMA on, and a parameter can only turn it off."""
    switches = switches_of("cmma", parameters)
    return all(switches) if switches else None


def usable_bytes(parameters: Iterable[str], storage_bytes: int) -> int:
    """What `mem=` and `crashkernel=` leave Linux of its storage."""
    parameters = list(parameters)
    limit, reserved = (_last_size(values_of(name, parameters)) for name in ("mem", "crashkernel"))
    usable = min(limit or storage_bytes, storage_bytes)
    return usable - reserved if reserved < usable else usable


def _last_size(values: list[str]) -> int:
    size = _MEMORY_SIZE.fullmatch(values[-1]) if values else None
    return int(size[1], 0) << 10 * " kmgt".index(size[2].lower() or " ") if size else 0


def _joined_lines(path: Path, text: Text, warnings: list[str]) -> list[tuple[int, str]]:
    """A card reader joins records with nothing between, and a shell the lines that end in \\."""
    cut_column = RECORD_LENGTH if text.fixed_records else _cut_column(path, text)
    if cut_column and not text.fixed_records:
        warnings.append(f"its lines were cut at column {cut_column}, and are joined again")
    joined: list[tuple[int, list[str]]] = []
    runs_on = False
    for number, line in enumerate(text.lines, start=1):
        if not runs_on:
            joined.append((number, []))
        is_continued = line.endswith("\\") and not _is_comment(line)
        joined[-1][1].append(line[:-1] if is_continued else line)
        runs_on = is_continued or len(line) == cut_column
    whole = ((number, "".join(parts)) for number, parts in joined)
    return [(number, line) for number, line in whole if not _is_comment(line)]


def _cut_column(path: Path, text: Text) -> int | None:
    """Several full lines in a row were cut. A single one may be that long by chance."""
    lines = text.lines
    longest = max((len(line) for line in lines if not _is_comment(line)), default=0)
    full = [
        number
        for number, (line, exact, following) in enumerate(
            zip(lines, text.exact_lines, lines[1:], strict=False), start=1
        )
        if len(line) == longest and following[:1].strip() and not _is_comment(line)
        if not exact.endswith((" ", "\t", "\\"))
    ]
    if longest not in CUT_COLUMNS or not full:
        return None
    all_but_last = [line for line in lines if line and not _is_comment(line)][:-1]
    if len(all_but_last) > 1 and all(len(line) >= longest - 1 for line in all_but_last):
        return longest
    raise FileError(
        path,
        full[0],
        f"this line ends in column {longest}, so it is ambiguous whether it was cut inside a "
        "word; join it with the next line, or start that one with a blank",
    )


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "*"))
