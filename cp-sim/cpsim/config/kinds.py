"""Tells the supported files apart by what they hold, since their names follow no rule."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Literal

from cpbase.errors import InputError
from cpbase.textfile import read_lines
from cpsim.config.directory.entries import LIMIT_BYTES
from cpsim.config.directory.keywords import STATEMENTS
from cpsim.config.foreign import refuse_foreign_kind
from cpsim.config.tomltext import HEADER, read_toml
from vmrm import config as vmrm_config

Kind = Literal[
    "experiment", "system", "directory", "vmrm", "parm", "cases", "policy", "ksmtuned", "cpuplugd"
]

_SYSTEM_FILE_TABLES = frozenset({"directory", "volumes", "ipl", "users"})
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_DOTTED_KEY = re.compile(
    r"\s*(?:system|servers|workload|groups|run|directory)\.[\w.]+\s*=", re.IGNORECASE
)
_OWN_TABLE = re.compile(r"\s*\[(?:system|servers|workload|groups|run|directory)\b", re.IGNORECASE)
_PARAMETER = re.compile(r"(?<!\S)[\w.-]+=")
_KSM_SETTING = re.compile(r"[\s#]*(?:export\s+)?KSM_[A-Z_]+\s*=")
_CPUPLUGD_SETTING = re.compile(
    r"(?i)(?:CMM_(?:MIN|MAX|INC)|CPU_M(?:IN|AX)|(?:MEM|HOT)(?:UN)?PLUG)\s*="
)
_NAME_HINTS: dict[Kind, tuple[str, ...]] = {
    "directory": ("direct",),
    "vmrm": ("vmrm",),
    "parm": ("parm", ".prm"),
}
_TITLES: dict[Kind, str] = {
    "experiment": "an experiment",
    "system": "a system file",
    "directory": "a user directory",
    "vmrm": "a VMRM CONFIG",
    "parm": "a Linux parm file",
    "cases": "a file of cases",
    "policy": "a MOM policy",
    "ksmtuned": "a ksmtuned.conf",
    "cpuplugd": "a cpuplugd.conf",
}
_LINES_EXAMINED = 200


def kind_of(path: Path, otherwise: Kind | None = None) -> Kind:
    """Without `otherwise`, raises `InputError` for a file that is none of them."""
    if kind := _by_contents(path) or _by_name(path) or otherwise:
        return kind
    head = _first_statements(_read(path))
    if not head:
        raise InputError(f"{path}: the file is empty, or holds only comments; is it the right one?")
    if _PARAMETER.search(head[0]):
        return "parm"
    raise InputError(
        f"{path}: not a file that cpsim reads; give an experiment or system file (TOML), a user "
        "directory (USER ...), a VMRM CONFIG (NOTIFY MEMORY ...), a Linux parm file, a MOM "
        "policy, a ksmtuned.conf or a cpuplugd.conf"
    )


def refuse_other_kind(path: Path, wanted: Kind, *also: Kind) -> None:
    """For a file whose place says what it must be. Its own reader deals with any doubt."""
    if (kind := _by_contents(path)) and kind not in (wanted, *also):
        raise InputError(f"{path}: this is {_TITLES[kind]}, where {_TITLES[wanted]} is needed")


def _by_contents(path: Path) -> Kind | None:
    suffix = path.suffix.lower()
    if suffix in (".policy", ".rules") or os.path.isdir(path):  # noqa: PTH112 (is_dir can raise)
        return "policy"
    if suffix == ".toml":
        return _kind_of_toml(path)
    lines = _read(path)
    if kind := _policy_or_ksmtuned(path, [line.lstrip() for line in lines[:_LINES_EXAMINED]]):
        return kind
    head = _first_statements(lines)
    if any(_CPUPLUGD_SETTING.match(line.lstrip()) for line in head):
        return "cpuplugd"
    statements = _COMMENT.sub(" ", "\n".join(head)).splitlines()
    if not any(map(_OWN_TABLE.match, head)):
        refuse_foreign_kind(path, statements)
    if any(HEADER.match(line) or _DOTTED_KEY.match(line) for line in head):
        return _kind_of_toml(path)
    return _by_statements(statements)


def _read(path: Path) -> list[str]:
    return read_lines(path, LIMIT_BYTES)


def _kind_of_toml(path: Path) -> Kind:
    tables = {name.lower() for name in read_toml(path)[0]}
    if tables == {"cases"}:
        return "cases"
    return "system" if tables & _SYSTEM_FILE_TABLES else "experiment"


def _policy_or_ksmtuned(path: Path, lines: list[str]) -> Kind | None:
    """Either may hold only comments, or lines that look like TOML."""
    first = next((line for line in lines if line and not line.startswith("#")), "")
    if first.startswith("("):
        return "policy"
    is_conf = "ksmtuned" in path.name.lower() or any(map(_KSM_SETTING.match, lines))
    return "ksmtuned" if is_conf else None


def _first_statements(lines: list[str]) -> list[str]:
    own = (t for t in lines if t and ("*/" in t or not t.lstrip().startswith(("*", "#", ";"))))
    return list(islice(own, _LINES_EXAMINED))


def _by_statements(lines: list[str]) -> Kind | None:
    for line in lines:
        first, *operands = line.upper().split() or [""]
        if first in vmrm_config.STATEMENTS:
            return "vmrm"
        if first in STATEMENTS and operands and "=" not in operands[0]:
            return "directory"
    return None


def _by_name(path: Path) -> Kind | None:
    name = path.name.lower()
    hinted = (kind for kind, hints in _NAME_HINTS.items() if any(h in name for h in hints))
    return next(hinted, None) if _first_statements(_read(path)) else None
