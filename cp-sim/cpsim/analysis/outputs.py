"""Keeps a directory's report and verdict from outliving the result that they were made from."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from cpsim.analysis.files import write_whole

_CSV_START = b"case,mode,source,servers,"
# A user's own file of such a name lacks these marks, and stays.
_REPORT = {
    "report.html": (b"<title>cpsim report</title>",),
    "chart-[0-9]*-*.svg": (b" (live)</text>", b" (modelled)</text>"),
    **{f"{name}.csv": (_CSV_START,) for name in ("summary", "runs", "series", "decisions")},
}
_VERDICT = {"junit.xml": (b'<testsuites name="cpsim check"',)}
_BYTES_EXAMINED = 4 << 20


def write_result(path: Path, text: str) -> None:
    """Also removes what `cpsim report` and `cpsim check` made of the result that it replaces."""
    unchanged = False
    with suppress(OSError):
        unchanged = path.stat().st_size == len(text) and path.read_bytes() == text.encode()
    write_whole(path, text)
    if path.name == "result.json" and not unchanged:
        _remove(path.parent, _REPORT | _VERDICT, keep=())


def remove_report(directory: Path, keep: Collection[str]) -> None:
    _remove(directory, _REPORT, keep)


def _remove(directory: Path, marks: dict[str, tuple[bytes, ...]], keep: Collection[str]) -> None:
    for pattern, own_marks in marks.items():
        for path in directory.glob(pattern):
            if path.name not in keep and path.is_file():
                with suppress(OSError), path.open("rb") as file:
                    start = file.read(_BYTES_EXAMINED)
                    if any(mark in start for mark in own_marks):
                        path.unlink()
