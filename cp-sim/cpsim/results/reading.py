"""Reads a result, or says what is wrong with the file."""

import json
from pathlib import Path
from typing import NoReturn

from pydantic import ValidationError

from cpbase.errors import InputError
from cpbase.units import GIB, format_size
from cpbase.words import printable
from cpsim.results.result import SCHEMA, Result

LIMIT_BYTES = 1 * GIB
_AGAIN = "restore the file, or measure again"
_SOURCE = "name a directory that `cpsim run`, `compare` or `sweep` wrote with --out"


def result_file(place: Path) -> Path:
    """People name the directory or the file in it."""
    return place / "result.json" if place.is_dir() else place


def read_result(place: Path) -> Result:
    path = result_file(place)
    document = _parse(path)
    if not isinstance(document, dict) or not {"schema", "runs"} <= document.keys():
        raise InputError(f"{path}: this is not a cpsim result; {_SOURCE}")
    if (schema := document.pop("schema")) != SCHEMA:
        raise InputError(
            f"{path}: its schema is {schema!r:.40}, and this cpsim reads {SCHEMA}; "
            "use the cpsim that wrote it, or measure again"
        )
    try:
        result = Result.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path}: {_first_fault(error)}; {_AGAIN}") from None
    if not (result.runs or result.aborted):
        raise InputError(f"{path}: it holds no runs; {_AGAIN}")
    return result


def _parse(path: Path) -> object:
    try:
        return json.loads(_read(path), parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        fault = f"{path}:{error.lineno}: not JSON, or cut short ({error.msg})"
    except UnicodeDecodeError:
        fault = f"{path}: this is not UTF-8 or UTF-16 text"
    except RecursionError:
        fault = f"{path}: it is nested far too deeply"
    except ValueError as error:
        fault = f"{path}: {error}"
    raise InputError(f"{fault}; {_AGAIN}")


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file; {_SOURCE}")
        if path.stat().st_size > LIMIT_BYTES:
            raise InputError(f"{path}: larger than the limit of {format_size(LIMIT_BYTES)}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror})") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it holds {name}, which is no measurement")


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    field = printable("".join(steps)[1:120])
    if fault["type"] == "missing":
        return f"{field} is missing"
    if fault["type"] == "extra_forbidden":
        return f"{field} is a key that this cpsim does not know"
    return f"{field} is damaged ({printable(fault['msg'][:200])})"
