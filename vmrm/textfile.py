"""Reads configuration files as they really arrive: from CMS, Windows or a pasted screen.

Every format of cpsim and VMRM goes through `read_text`, so all accept the same forms.
"""

import codecs
import difflib
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

MIB = 1 << 20
RECORD_LENGTH = 80
MOST_LINES = 1_000_000

# The UTF-32 marks come first, because one of them starts with a UTF-16 mark.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PLAIN = " ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
# Where code page 1047 has these three, 037 has characters that no configuration uses.
_ALSO_CP1047 = str.maketrans("Ý¨¬", "[]^")
_ODD_LINE_END = re.compile("[\x85\u2028\u2029]")
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060]")
_ODD_BLANK = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
# A terminal's colours, and the fences round a listing in a chat or a wiki.
_COLOUR = re.compile("\x1b\\[[0-9;]*[mK]")
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f]")
# XEDIT writes eight digits, or a label of three letters and five digits.
_SEQUENCE_NUMBER = re.compile(r"(?:[0-9]{3}|[A-Za-z$#@]{3})[0-9]{5}")
_PREFIX_AREA = re.compile(r"(?:[0-9]{5}|=====)(?: |$)")
_FILE_EDGE = re.compile(r"\s*\* \* \* (?:Top|End) of File \* \* \*", re.IGNORECASE)


class FileError(Exception):
    """A fault in a user's file. The message says where it is, what it is and how to fix it."""

    def __init__(self, path: Path, line: int | None, problem: str) -> None:
        place = f"{path}:{line}" if line else str(path)
        super().__init__(f"{place}: {problem}")


class Text(NamedTuple):
    lines: Iterator[str]
    fixed_records: bool
    """The file had no line ends: it came from CMS as 80-byte records."""


def read_lines(path: Path, limit_bytes: int) -> list[str]:
    """Returns the file's lines without line ends, padding, sequence numbers or prefix area."""
    return list(read_text(path, limit_bytes).lines)


def read_text(path: Path, limit_bytes: int) -> Text:
    text, ebcdic = _decode(_read_bytes(path, limit_bytes))
    text = _with_plain_spacing(text.rstrip("\x1a\x00"))
    text = _COLOUR.sub("", _FENCE.sub("", text) if "```" in text else text)
    fixed_records = "\n" not in text.rstrip("\n") and (ebcdic or _looks_like_records(text))
    if fixed_records:
        starts = range(0, len(text), RECORD_LENGTH)
        text = "\n".join(text[start : start + RECORD_LENGTH] for start in starts)
    _refuse_unless_text(path, text)
    lines = _without_prefix_area(text.split("\n"))
    return Text((_without_sequence_number(line.rstrip()) for line in lines), fixed_records)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of, if any is close."""
    matches = difflib.get_close_matches(word[:64], list(choices), n=1, cutoff=0.7)
    return matches[0] if matches else None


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


def _decode(data: bytes) -> tuple[str, bool]:
    """Returns the text, and whether it was EBCDIC."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace"), False
    head = data[:4096].rstrip(b"\x00")
    for zeros, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if zeros.count(0) > 0.4 * len(head):
            return data.decode(encoding, errors="replace"), False
    try:
        return data.decode("utf-8"), False
    except UnicodeDecodeError:
        if _plain_characters(head, "cp037") > _plain_characters(head, "ascii"):
            return data.decode("cp037").translate(_ALSO_CP1047), True
        return data.decode("cp1252", errors="replace"), False


def _plain_characters(data: bytes, encoding: str) -> int:
    return len(data) - len(data.translate(None, _PLAIN.encode(encoding)))


def _with_plain_spacing(text: str) -> str:
    if not text.isascii():
        text = _ODD_BLANK.sub(" ", _INVISIBLE.sub("", text))
        text = _ODD_LINE_END.sub("\n", text)
    # Two conversions to Windows line ends leave two carriage returns.
    for line_end in ("\r\r\n", "\r\n", "\r"):
        text = text.replace(line_end, "\n")
    return text.replace("\f", " ").replace("\v", " ")


def _looks_like_records(text: str) -> bool:
    """Whether padded records were translated to ASCII without being given line ends."""
    first = text[:RECORD_LENGTH]
    return len(text.rstrip("\n")) % RECORD_LENGTH == 0 and first[:72].endswith("  ")


def _refuse_unless_text(path: Path, text: str) -> None:
    if control := _CONTROL.search(text):
        raise FileError(
            path,
            text.count("\n", 0, control.start()) + 1,
            f"this is not text (it holds character X'{ord(control[0]):02X}'); save it as plain "
            "text, or transfer it from CMS as fixed 80-byte records",
        )
    if text.count("\n") > MOST_LINES:
        raise FileError(path, None, f"over the limit of {MOST_LINES} lines; is it the right file?")


def _without_prefix_area(lines: list[str]) -> list[str]:
    """Text copied from an XEDIT screen has a prefix area on the left of every line."""
    if not all(_PREFIX_AREA.match(line.lstrip()) for line in lines if line.strip()):
        return lines
    bodies = (line.lstrip()[6:] for line in lines)
    return ["" if _FILE_EDGE.match(body) else body for body in bodies]


def _without_sequence_number(line: str) -> str:
    """Drops columns 73 to 80 only if they hold a number: lines typed on a PC may be longer."""
    if not line[-5:].isdigit() or not _SEQUENCE_NUMBER.fullmatch(line[-8:]):
        return line
    body = line[:-8]
    column = len(body.expandtabs())
    # Indenting a pasted file moves the numbers to the right, behind their padding.
    shifted = column > RECORD_LENGTH - 8 and body.endswith("  ")
    return body.rstrip() if column == RECORD_LENGTH - 8 or shifted else line
