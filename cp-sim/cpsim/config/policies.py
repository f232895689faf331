"""Describes MOM policies and ksmtuned.conf for `cpsim config show`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cpsim.config.text import as_input_errors
from vmrm.ksm.conf import load_conf
from vmrm.mom.outline import EFFECTIVE_CONTROLS, outline
from vmrm.mom.reader import read_program


def describe_policy(path: Path) -> dict[str, Any]:
    with as_input_errors():
        program = read_program([path])
    found = outline(program)
    return {
        "files": [file.name for file in program.files],
        "sha256": program.sha256,
        "constants": found.constants,
        "functions": found.functions,
        "controls": [name for name in found.controls if name in EFFECTIVE_CONTROLS],
        "no_effect": [name for name in found.controls if name not in EFFECTIVE_CONTROLS],
        "warnings": found.warnings,
    }


def describe_ksmtuned(path: Path) -> dict[str, Any]:
    with as_input_errors():
        conf = load_conf(path)
    return {
        "settings": conf.values(),
        "no_effect": list(conf.no_effect),
        "warnings": list(conf.warnings),
    }


def render_policy(description: dict[str, Any]) -> Iterator[str]:
    yield f"MOM policy: {', '.join(description['files'])}"
    yield f"  sets: {', '.join(description['controls']) or 'nothing'}"
    yield f"  defines: {', '.join(description['functions']) or 'no function'}"
    yield from _settings_and_remarks(description["constants"], description)


def render_ksmtuned(description: dict[str, Any]) -> Iterator[str]:
    yield "ksmtuned.conf, with every default filled in"
    yield from _settings_and_remarks(description["settings"], description)


def _settings_and_remarks(settings: dict[str, Any], description: dict[str, Any]) -> Iterator[str]:
    yield from (f"  {name} = {json.dumps(value)}" for name, value in settings.items())
    if description["no_effect"]:
        yield f"  no effect: {', '.join(description['no_effect'])}"
    yield from (f"  warning: {warning}" for warning in description["warnings"])
