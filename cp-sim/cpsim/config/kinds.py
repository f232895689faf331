"""Tells the supported files apart by what they hold, since their names follow no rule."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Literal

from cpsim.config.directory.entries import LIMIT_BYTES
from cpsim.config.directory.keywords import STATEMENTS
from cpsim.config.text import as_input_errors
from cpsim.config.tomltext import HEADER, read_toml
from cpsim.errors import InputError
from vmrm import config as vmrm_config
from vmrm.textfile import read_text

Kind = Literal["experiment", "system", "directory", "vmrm", "parm", "cases", "policy", "ksmtuned"]

_SYSTEM_FILE_TABLES = frozenset({"directory", "volumes", "ipl", "users"})
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_SYSTEM_CONFIG = re.compile(r"\b(?:SYSTEM_RESIDENCE|SYSTEM_IDENTIFIER\w*|CP_OWNED)\b")
_DOTTED_KEY = re.compile(
    r"\s*(?:system|servers|workload|groups|run|directory)\.[\w.]+\s*=", re.IGNORECASE
)
_PARAMETER = re.compile(r"(?<!\S)[\w.-]+=")
_KSM_SETTING = re.compile(r"[\s#]*(?:export\s+)?KSM_[A-Z_]+\s*=")
_NAME_HINTS: dict[Kind, tuple[str, ...]] = {
    "directory": ("direct",),
    "vmrm": ("vmrm",),
    "parm": ("parm", ".prm"),
}
_LINES_EXAMINED = 200


def kind_of(path: Path) -> Kind:
    """Raises `InputError` for a file that is none of them."""
    with as_input_errors():
        if kind := _policy_or_ksmtuned(path):
            return kind
        head = [] if path.suffix.lower() == ".toml" else _first_statements(path)
        if not head or any(HEADER.match(line) or _DOTTED_KEY.match(line) for line in head):
            tables = {name.lower() for name in read_toml(path)[0]}
            if tables == {"cases"}:
                return "cases"
            return "system" if tables & _SYSTEM_FILE_TABLES else "experiment"
    if kind := _by_statements(path, head) or _by_name(path):
        return kind
    if _PARAMETER.search(head[0]):
        return "parm"
    raise InputError(
        f"{path}: not a file that cpsim reads; give an experiment or system file (TOML), a user "
        "directory (USER ...), a VMRM CONFIG (NOTIFY MEMORY ...), a Linux parm file, a MOM "
        "policy or a ksmtuned.conf"
    )


def _policy_or_ksmtuned(path: Path) -> Kind | None:
    """Either may hold only comments, or lines that look like TOML."""
    suffix = path.suffix.lower()
    if suffix in (".policy", ".rules") or os.path.isdir(path):  # noqa: PTH112 (is_dir can raise)
        return "policy"
    if suffix == ".toml":
        return None
    lines = [line.lstrip() for line in islice(read_text(path, LIMIT_BYTES).lines, _LINES_EXAMINED)]
    first = next((line for line in lines if line and not line.startswith("#")), "")
    if first.startswith("("):
        return "policy"
    is_conf = "ksmtuned" in path.name.lower() or any(map(_KSM_SETTING.match, lines))
    return "ksmtuned" if is_conf else None


def _first_statements(path: Path) -> list[str]:
    statements = []
    for line in read_text(path, LIMIT_BYTES).lines:
        is_comment = line.lstrip().startswith(("*", "#")) and "*/" not in line
        if line and not is_comment:
            statements.append(line)
        if len(statements) == _LINES_EXAMINED:
            break
    if not statements:
        raise InputError(f"{path}: the file is empty, or holds only comments; is it the right one?")
    return statements


def _by_statements(path: Path, lines: list[str]) -> Kind | None:
    for line in _COMMENT.sub(" ", "\n".join(lines)).upper().splitlines():
        first, *operands = line.split() or [""]
        if _SYSTEM_CONFIG.search(line):
            raise InputError(
                f"{path}: this is a SYSTEM CONFIG, which cpsim does not read; give the user "
                "directory, and set real storage with --set system.storage=SIZE"
            )
        if first in vmrm_config.STATEMENTS:
            return "vmrm"
        if first in STATEMENTS and operands and "=" not in operands[0]:
            return "directory"
    return None


def _by_name(path: Path) -> Kind | None:
    name = path.name.lower()
    return next(
        (kind for kind, hints in _NAME_HINTS.items() if any(h in name for h in hints)), None
    )
