"""Cuts a directory's lines into statements, and groups those into entries."""

import re
from collections.abc import Iterator
from pathlib import Path

from cpbase.errors import FileError
from cpbase.textfile import PREFIX_AREA, read_lines
from cpbase.units import MIB
from cpbase.words import nearest
from cpsim.config.directory.keywords import ENTRY_STATEMENTS, GLOBAL_STATEMENTS, STATEMENTS
from cpsim.config.directory.model import Entry
from cpsim.config.directory.operands import StatementError
from cpsim.config.directory.statements import READERS, read_ipl, start_entry

LIMIT_BYTES = 64 * MIB
MOST_UNKNOWN_LINES = 100

_HONOURED = frozenset({*ENTRY_STATEMENTS, *READERS, "IPL"})
# These may end in a password, so a comma neither continues them nor draws them into another.
_ONE_LINE = frozenset({*ENTRY_STATEMENTS, "MDISK", "LINK"})
_TRAILING_COMMENT = re.compile(r"(?:^|\s)/\*.*\*/$")


def read_entries(path: Path) -> tuple[list[Entry], list[str], list[str]]:
    """Returns the entries, the statements outside them, and a warning for each line passed over."""
    outside: dict[str, None] = {}
    entries: list[Entry] = []
    warnings: list[str] = []
    for line, text in _statements(read_lines(path, LIMIT_BYTES)):
        first, *words = text.upper().split()
        keyword = STATEMENTS.get(first)
        try:
            if keyword is None:
                _refuse_unknown(first, words, len(warnings))
                warnings.append(f"line {line} is not a directory statement, and is ignored")
            elif keyword in ENTRY_STATEMENTS:
                entries.append(start_entry(keyword, words, line))
            elif keyword == "LOAD":
                warnings.append(f"LOAD on line {line} is ignored; copy its file's entries in here")
            elif keyword in GLOBAL_STATEMENTS:
                outside[keyword] = None
            elif not entries:
                raise StatementError(f"{keyword} is in no entry; put a USER statement before it")
            elif reader := READERS.get(keyword):
                reader(entries[-1], words, line)
            elif keyword == "IPL":
                read_ipl(entries[-1], text[len(first) :])
            else:
                entries[-1].no_effect.append(keyword)
        except StatementError as error:
            raise FileError(path, line, str(error)) from None
    return entries, list(outside), warnings


def _statements(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yields each statement's first line and text. A trailing comma continues it."""
    first_line = 0
    parts: list[str] = []
    for line, raw in enumerate(lines, start=1):
        text = (_TRAILING_COMMENT.sub("", raw) if raw.endswith("*/") else raw).strip()
        if not parts and PREFIX_AREA.match(text):
            text = text[6:].lstrip()  # One of some lines that were pasted from XEDIT.
        if not text or text[0] in "*#":
            continue
        if not parts and text[-1] != ",":
            yield line, text
            continue
        stands_alone = text.split(maxsplit=1)[0].upper() in _ONE_LINE
        if parts and stands_alone:
            yield first_line, " ".join(parts)
            parts = []
        if not parts:
            first_line = line
        if part := text.removesuffix(",").rstrip():
            parts.append(part)
        if parts and (stands_alone or text[-1] != ","):
            yield first_line, " ".join(parts)
            parts = []
    if parts:
        yield first_line, " ".join(parts)


def _refuse_unknown(word: str, following: list[str], seen_before: int) -> None:
    """Ignoring a misspelt USER or MDISK would silently give someone the wrong machine."""
    bare = word.lstrip("0123456789+->:|=")
    hidden = STATEMENTS.get(bare or "".join(following[:1]))
    if hidden in _HONOURED:
        raise StatementError(f"something stands before {hidden}; remove that")
    guess = nearest(word, set(STATEMENTS.values()))
    if guess in _HONOURED and abs(len(guess) - len(word)) < 2:
        raise StatementError(f"unknown statement {word}; did you mean {guess}?")
    if seen_before == MOST_UNKNOWN_LINES:
        raise StatementError(
            f"more than {MOST_UNKNOWN_LINES} lines are not directory statements; is it the right "
            "file? Comments start with *"
        )
