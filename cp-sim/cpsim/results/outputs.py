"""The files that cpsim writes into a user's folder. It replaces or removes only its own."""

import json
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cpbase.errors import InputError, RunError
from cpbase.files import (
    Recognizer,
    digest_of,
    has_contents,
    is_recognized,
    refuse_foreign,
    write_whole,
)
from cpbase.locks import locked
from cpsim.project import data_directory
from cpsim.results.result import Result

# By the pattern of their names.
Kinds = Mapping[str, Recognizer]

_BYTES_EXAMINED = 4 << 20


def _marked(*marks: bytes) -> Recognizer:
    def recognize(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_BYTES_EXAMINED)
        return any(mark in start for mark in marks)

    return recognize


def _fields(path: Path) -> dict[str, object]:
    try:
        document = json.loads(path.read_bytes()) if _marked(b"{")(path) else None
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def is_result(path: Path) -> bool:
    fields = _fields(path)
    runs = fields.get("runs")
    if not (isinstance(fields.get("schema"), int) and isinstance(runs, list)):
        return False
    return all(isinstance(run, dict) and "tx_per_s" in run for run in runs) and (
        bool(runs) or "aborted" in fields
    )


is_verdict = _marked(b'<testsuites name="cpsim check"')

UNFINISHED = "unfinished.json"
RESULT: Kinds = {"result.json": is_result, UNFINISHED: is_result}
BENCHMARK: Kinds = {"bench.json": lambda path: _fields(path).keys() >= {"targets", "departures"}}
CAPACITY: Kinds = {
    "capacity.json": lambda path: _fields(path).keys() >= {"modes", "assumptions"},
    "report.html": _marked(b"<title>cpsim capacity</title>"),
}
AB: Kinds = {
    "ab.json": lambda path: _fields(path).keys() >= {"verdict", "rounds"},
    "junit.xml": _marked(b'<testsuites name="cpsim ab"'),
    "summary.md": _marked(b"### cpsim ab: "),
    "report.html": _marked(b"<title>cpsim ab</title>"),
}
_CHARTS = "chart-[0-9]*-*.svg"
_PAGE_AND_TABLES: Kinds = {
    "report.html": _marked(b"<title>cpsim report</title>"),
    **dict.fromkeys(
        ("summary.csv", "runs.csv", "groups.csv", "series.csv", "decisions.csv"),
        _marked(b"case,mode,source,servers,"),
    ),
}
_is_chart = _marked(b" (live)</text>", b" (modelled)</text>")
_ANY_REPORT: Kinds = {**_PAGE_AND_TABLES, _CHARTS: _is_chart}


def report_files(cases: int) -> Kinds:
    return {
        **_PAGE_AND_TABLES,
        **{f"chart-{case}-*.svg": _is_chart for case in range(1, cases + 1)},
    }


def default_folder(experiment_file: Path, what_is_measured: object) -> Path:
    """For a command without --out. Only the same command on the same file comes back to it."""
    digest = digest_of([str(experiment_file.absolute()), what_is_measured], digits=8)
    return data_directory() / "results" / f"{experiment_file.stem[:40]}-{digest}"


def check_folder(folder: Path, kinds: Kinds) -> None:
    """Raises `InputError` now, where writing such files after a long run would."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"--out {folder}: {error.strerror}; name a directory that you can write to"
        ) from None
    for pattern, is_own in kinds.items():
        for path in folder.glob(pattern):
            refuse_foreign(path, is_own)


class ResultFolder:
    """Takes a result as it grows. An earlier one stays until the new one is finished."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "result.json"
        self._holds_earlier = has_contents(self._path)
        # The latest text, and why it is not in the folder.
        self.unsaved: tuple[str, InputError] | None = None

    def save(self, result: Result, finished: bool) -> None:
        """A full disk does not end the measuring."""
        text, unfinished = result.to_json() + "\n", self._path.with_name(UNFINISHED)
        try:
            write_result(unfinished if self._holds_earlier and not finished else self._path, text)
        except InputError as error:
            self.unsaved = text, error
            return
        self.unsaved = None
        if finished:
            unfinished.unlink(missing_ok=True)

    def require_saved(self) -> None:
        """Puts a result that the folder could not take elsewhere, and then fails."""
        if not self.unsaved:
            return
        text, error = self.unsaved
        for parent in (data_directory() / "results", Path(tempfile.gettempdir())):
            with suppress(OSError, InputError):
                parent.mkdir(parents=True, exist_ok=True)
                rescue = Path(tempfile.mkdtemp(prefix="cpsim-rescued-", dir=parent))
                write_whole(rescue / "result.json", text)
                raise RunError(f"{error}\nThe result is in {rescue} instead.")
        raise RunError(f"{error}\nNo other place could take the result either.")


@contextmanager
def own_folder(folder: Path, kinds: Kinds) -> Iterator[None]:
    """Keeps other commands out of the folder meanwhile."""
    check_folder(folder, kinds)
    busy = f"another sweep or run is writing to {folder}; wait for it, or name another --out"
    with locked(folder, if_held=InputError(busy)):
        yield


@contextmanager
def result_folder(folder: Path) -> Iterator[ResultFolder]:
    with own_folder(folder, RESULT):
        yield ResultFolder(folder)


def write_result(path: Path, text: str) -> None:
    """Also removes what `cpsim report` and `cpsim check` made of the result that it replaces."""
    unchanged = False
    with suppress(OSError):
        unchanged = path.stat().st_size == len(text) and path.read_bytes() == text.encode()
    write_whole(path, text)
    if path.name == "result.json" and not unchanged:
        remove_report(path.parent, keep=(), kinds={**_ANY_REPORT, "junit.xml": is_verdict})


def remove_report(directory: Path, keep: Collection[str], kinds: Kinds = _ANY_REPORT) -> None:
    for pattern, is_own in kinds.items():
        for path in directory.glob(pattern):
            if path.name not in keep and path.is_file() and is_recognized(path, is_own):
                with suppress(OSError):
                    path.unlink()
