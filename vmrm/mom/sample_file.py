"""Reads the sample of `cpsim policy eval`, which stands for a history that never changed."""

import json
from pathlib import Path

from cpbase.errors import FileError
from cpbase.textfile import read_lines
from cpbase.units import MIB
from cpbase.words import nearest
from vmrm.mom.entity import GUEST_FIELDS, HOST_FIELDS, Entity, Row
from vmrm.mom.values import Fault, bounded, is_number

LIMIT_BYTES = 4 * MIB
MOST_GUESTS = 1000
_PROPERTIES = ("name", "uuid", "pid")
_SHAPE = '{"host": {FIELD: NUMBER}, "guests": [{"name": NAME, FIELD: NUMBER}]}'


def load_sample(path: Path) -> tuple[Entity, list[Entity], list[str]]:
    """Returns the host, the guests and any warnings. Raises `FileError`."""
    try:
        document = json.loads("\n".join(read_lines(path, LIMIT_BYTES)), object_pairs_hook=_unique)
        return _entities(document)
    except json.JSONDecodeError as error:
        raise FileError(path, error.lineno, f"this is not JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise FileError(path, None, "a number is too long, or brackets nest too deeply") from None
    except Fault as fault:
        raise FileError(path, None, str(fault)) from None


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            raise Fault(f"{key[:40]!r} is given twice in one object; keep one")
        table[key] = value
    return table


def _entities(document: object) -> tuple[Entity, list[Entity], list[str]]:
    if not isinstance(document, dict) or not document or document.keys() - {"host", "guests"}:
        raise Fault(f"a sample has the form {_SHAPE}")
    host, guests = document.get("host", {}), document.get("guests", [])
    if not isinstance(guests, list) or not all(isinstance(e, dict) for e in [host, *guests]):
        raise Fault(f"a sample has the form {_SHAPE}")
    if len(guests) > MOST_GUESTS:
        raise Fault(f"a sample may have at most {MOST_GUESTS} guests")
    warnings: list[str] = []
    entities: dict[str, Entity] = {}
    for number, guest in enumerate(guests, start=1):
        name = guest.get("name")
        if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= 256:
            raise Fault(
                f'guest {number} needs a "name": a printable text of at most 256 characters'
            )
        if name in entities:
            raise Fault(f"two guests are named {name}; rename one")
        properties = {"name": name, "uuid": guest.get("uuid", name), "pid": guest.get("pid")}
        if any(isinstance(value, list | dict) for value in properties.values()):
            raise Fault(f"the uuid and the pid of {name} must each be a text or a number")
        row = _row(name, guest, GUEST_FIELDS, warnings)
        entities[name] = Entity(properties, GUEST_FIELDS, [row])
    row = _row("host", host, HOST_FIELDS, warnings)
    return Entity({"name": "Host"}, HOST_FIELDS, [row]), list(entities.values()), warnings


def _row(owner: str, given: dict[str, object], known: frozenset[str], warnings: list[str]) -> Row:
    row = {}
    for field, value in given.items():
        if field in _PROPERTIES or (field.startswith("io_tune") and value == []):
            continue
        if field not in known and len(warnings) < 10:
            guess = nearest(field, sorted(known))
            hint = f"; did you mean {guess}?" if guess else ""
            warnings.append(f"a running system has no field {field[:40]!r} of {owner}{hint}")
        if field not in known and isinstance(value, str):
            continue  # A remark.
        try:
            if value is not None and not is_number(value):
                raise Fault("it is not a number")
            row[field] = bounded(value)
        except Fault:
            raise Fault(
                f"{field[:40]!r} of {owner} is {json.dumps(value)[:40]}; write a number without "
                "quotes (memory in kB), or null if it is missing"
            ) from None
    return row
