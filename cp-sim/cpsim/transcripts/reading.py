"""Reads pastes line by line, past the mail quoting, time stamps and prompts around the output."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cpbase.errors import FileError
from cpbase.textfile import read_text
from cpbase.units import MIB
from cpsim.transcripts.cp_output import CpReader
from cpsim.transcripts.facts import Line, Snapshot
from cpsim.transcripts.linux_output import LinuxReader

LIMIT_BYTES = 16 * MIB
# Longer lines are no command's output, except for hyptop's JSON.
LONGEST_LINE = 400
_DATE = r"(?:\d{4}-\d\d-\d\d[T ]|\d\d/\d\d/\d\d(?:\d\d)? |[A-Z][a-z]{2} +\d\d? )"
_TIME = rf"{_DATE}?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# `00: ` is how CP names the CPU of a guest that has several.
_PREFIXES = re.compile(
    rf"(?:\s*+(?:[>|]|\[{_TIME}\]|{_TIME}:?(?=\s|$)|\[ *\d+\.\d+\]|\d\d: ))*+\s*+"
)
_PAGE_BREAK = re.compile(
    r"(?i)(?:MORE\.{3}|HOLDING|RUNNING|NOT ACCEPTED|(?:CP|VM) READ)(?: +\S{1,8})?|-- ?More ?--.*"
)


def read_pastes(paths: Sequence[Path]) -> Snapshot:
    """Raises `InputError` for a file in which nothing is known."""
    snapshot = Snapshot()
    for path in paths:
        readers = CpReader(snapshot), LinuxReader(snapshot, path)
        understood = 0
        for line in _lines(path):
            is_cps = len(line.text) <= LONGEST_LINE and readers[0].read(line)
            understood += is_cps or readers[1].read(line)
        readers[0].end_table()
        if not understood:
            raise FileError(
                path,
                None,
                "nothing in it is the output of a command that cpsim reads; paste that of QUERY "
                "STORAGE, QUERY FRAMES, QUERY ALLOC PAGE, INDICATE USER, hyptop, free or "
                "`cat /proc/meminfo`",
            )
    return snapshot


def _lines(path: Path) -> Iterator[Line]:
    for number, raw in enumerate(read_text(path, LIMIT_BYTES, from_terminal=True).lines, start=1):
        prefix = _PREFIXES.match(raw)
        text = raw[prefix.end() if prefix else 0 :].strip()
        if text and not _PAGE_BREAK.fullmatch(text):
            yield Line(path, number, text)
