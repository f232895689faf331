"""Reads configuration files as they really arrive: from CMS, Windows or a pasted screen.

Every format of cpsim and VMRM goes through `read_text`, so all accept the same forms.
"""

import re
import stat
import unicodedata
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from cpbase.errors import FileError
from cpbase.units import MIB

RECORD_LENGTH = 80
MOST_LINES = 1_000_000

_EBCDIC = "cp037"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", _EBCDIC]
# Where code page 1047 has these three, 037 has characters that no configuration uses.
_ALSO_CP1047 = str.maketrans("Ý¨¬", "[]^")
_LINE_END = re.compile("\r+\n|\r|\x85")
_SAVE_AS_TEXT = "save it as plain text, or transfer it from CMS as fixed 80-byte records"
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f]")
# A window's title, a colour or another control sequence, and the bell.
_TERMINAL_CODES = re.compile(r"\x1b(?:\][^\x07\x1b\n]*(?:\x1b\\)?|\[[0-?]*[@-~]|\(B|[=>])|\x07")
# XEDIT writes eight digits, or a label of three letters and five digits.
_SEQUENCE_NUMBER = re.compile(r"(?:[0-9]{3}|[A-Za-z$#@]{3})[0-9]{5}")
PREFIX_AREA = re.compile(r"(?:[0-9]{5}|=====)(?: |$)")
_FILE_EDGE = re.compile(r"\s*\* \* \* (?:Top|End) of File \* \* \*", re.IGNORECASE)
# What else XEDIT shows: the file's heading, the command line, the scale, the keys and the status.
_XEDIT_HEADING = re.compile(r"\s*\S+ +\S+ +[A-Z][0-6] +[FV] +\d+ +Trunc=\d+ ")
_XEDIT_FRAME = re.compile(
    r"\s*(?:====>.*|[|.]\.{3}\+\.{4}1.*|(?:(?:PF)?\d+=\S.*){3}|X E D I T .*|Macro-read .*)$"
)
_LABELLED_WORD = re.compile(r"(?<!\S)([A-Za-z$#@]{3})[0-9]{5}(?![^\s,])")


class Text(NamedTuple):
    lines: list[str]
    exact_lines: list[str]
    """The same lines, only decoded."""
    fixed_records: bool
    """The file had no line ends: it came from CMS as 80-byte records."""
    from_cms: bool
    """That, or most of its lines had sequence numbers or a prefix area."""


def read_lines(path: Path, limit_bytes: int) -> list[str]:
    """Returns the file's lines without line ends, padding, sequence numbers or prefix area."""
    return read_text(path, limit_bytes).lines


def read_text(path: Path, limit_bytes: int, from_terminal: bool = False) -> Text:
    readings = from_bytes(_read_bytes(path, limit_bytes), cp_isolation=_ENCODINGS, threshold=2)
    # They are ranked by how much they look like prose. Nothing else is valid UTF-8 by chance.
    decoded = min(
        readings, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None
    )
    if decoded is None:
        raise FileError(path, None, f"this is not text; {_SAVE_AS_TEXT}")
    ebcdic = decoded.encoding == _EBCDIC
    exact = str(decoded).translate(_ALSO_CP1047) if ebcdic else str(decoded)
    exact = _LINE_END.sub("\n", exact.rstrip("\x1a\x00"))
    fixed_records = "\n" not in exact.rstrip("\n") and (ebcdic or _looks_like_records(exact))
    if fixed_records:
        starts = range(0, len(exact), RECORD_LENGTH)
        exact = "\n".join(exact[start : start + RECORD_LENGTH] for start in starts)
    text = unicodedata.normalize("NFKC", exact)  # Such as the no-break spaces of a web page.
    text = _TERMINAL_CODES.sub("", text) if from_terminal else text
    _refuse_unless_text(path, text)
    plain = [line.rstrip() for line in text.split("\n")]
    lines = _without_sequence_numbers(_without_screen(plain))
    stripped = sum(map(str.__ne__, plain, lines))
    from_cms = fixed_records or 2 * stripped > len(plain) - plain.count("")
    return Text(lines, exact.split("\n"), fixed_records, from_cms)


def _read_bytes(path: Path, limit_bytes: int) -> bytes:
    try:
        # A pipe could block for ever, and cannot be read a second time.
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(path, None, "this is a folder, pipe or device; name an ordinary file")
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)
    except OSError as error:
        raise FileError(path, None, f"cannot read it ({error.strerror}); check the path") from None
    if len(data) > limit_bytes:
        problem = f"larger than the limit of {limit_bytes // MIB} MiB; is it the right file?"
        raise FileError(path, None, problem)
    return data


def _looks_like_records(text: str) -> bool:
    """Whether padded records were translated to ASCII without being given line ends."""
    first = text[:RECORD_LENGTH]
    return len(text.rstrip("\n")) % RECORD_LENGTH == 0 and first[:72].endswith("  ")


def _refuse_unless_text(path: Path, text: str) -> None:
    if control := _CONTROL.search(text):
        raise FileError(
            path,
            text.count("\n", 0, control.start()) + 1,
            f"this is not text (it holds character X'{ord(control[0]):02X}'); {_SAVE_AS_TEXT}",
        )
    if text.count("\n") > MOST_LINES:
        raise FileError(path, None, f"over the limit of {MOST_LINES} lines; is it the right file?")


def _without_screen(lines: list[str]) -> list[str]:
    """Text copied from XEDIT has a prefix area on the left of every line, and perhaps more."""
    own = (line for line in lines if line and not PREFIX_AREA.match(line.lstrip()))
    if not all(_XEDIT_HEADING.match(line) or _XEDIT_FRAME.match(line) for line in own):
        return lines
    bodies = (line.lstrip()[6:] if PREFIX_AREA.match(line.lstrip()) else "" for line in lines)
    return ["" if _FILE_EDGE.match(body) else body for body in bodies]


def _without_sequence_numbers(lines: list[str]) -> list[str]:
    """A line typed on a PC can end in such a word by chance, so the whole file decides."""
    numbered = {index: line for index, line in enumerate(lines) if _ends_in_a_number(line)}
    padded = any(line[:-8].endswith("  ") for line in numbered.values())
    if not (padded or len(numbered) == len(lines) - lines.count("") > 1):
        return lines
    kept = [line[:-8].rstrip() if index in numbered else line for index, line in enumerate(lines)]
    if any(not line[-8:].isdigit() for line in numbered.values()):
        # WEB00007 is a name if the text has others like it.
        names = set(_LABELLED_WORD.findall("\n".join(kept)))
        for index, line in numbered.items():
            if line[-8:-5] in names and not line[:-8].endswith(" " * 8):
                kept[index] = line
    return kept


def _ends_in_a_number(line: str) -> bool:
    """In columns 73 to 80."""
    if not line[-5:].isdigit() or not _SEQUENCE_NUMBER.fullmatch(line[-8:]):
        return False
    body = line[:-8]
    column = len(body.expandtabs())
    # Indenting a pasted file moves the numbers to the right, behind their padding.
    return column == RECORD_LENGTH - 8 or (column > RECORD_LENGTH - 8 and body.endswith("  "))
