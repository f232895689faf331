"""Judges a command of the manual by the real parser, files and Makefile, without running it."""

import re
import subprocess
from pathlib import Path

import click

from cpsim.cli import cli
from cpsim.config.cases import Case, read_cases
from cpsim.config.describe import describe
from cpsim.config.modes import parse_modes
from cpsim.lesson import find_lesson
from cpsim.sweep.jobs import plan
from tests.docs.manual import Command, calls, is_placeholder
from tests.support import REPOSITORY

# The experiment of a command that takes `--set` but names no file.
_OWN_FILES = {"bench": "ibm-apache.toml", "demo": "demo.toml", "lesson": "classroom.toml"}
_SHIPPED = ("configs/", "tests/", "vmrm/")


def check(command):
    """Raises whatever the command would meet in the current folder."""
    if command.words[0] == "make":
        _check_make(command.words[1:])
    else:
        _check_cpsim(command)


def parse(words):
    """The click command that `cpsim` would run, and the text of each parameter that is given."""
    command, words = cli, list(words[1:])
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(click.Context(command), words)
    context = click.Context(
        command, **{"help_option_names": ["-h", "--help"]} | command.context_settings
    )
    values, surplus, _ = command.make_parser(context).parse_args(words)
    if surplus:
        raise click.UsageError(f"surplus arguments: {surplus}")
    given = {name: [value] if isinstance(value, str) else value for name, value in values.items()}
    return command, {
        name: v for name, v in given.items() if v is True or isinstance(v, list | tuple)
    }


def _check_cpsim(example):
    if example.in_text and example.words[1] == "COMMAND":
        return
    command, given = parse(example.words)
    known = {
        name: [text for text in texts if not is_placeholder(text)]
        for name, texts in given.items()
        if texts is not True
    }
    for parameter in command.params:
        if parameter.required and not (given.get(parameter.name) or example.in_text):
            raise click.MissingParameter(param=parameter)
        for text in known.get(parameter.name, ()):
            if not isinstance(parameter.type, click.Path):
                parameter.type.convert(text, parameter, None)
            elif text.startswith(_SHIPPED) and not Path(text).exists():
                raise FileNotFoundError(text)
    for text in [*known.get("mode", ()), *known.get("modes", ())]:
        parse_modes(text)
    if command.name == "lesson" and known.get("name"):
        find_lesson(known["name"][0])
    _check_keys(command.name, known)


def _check_keys(name, known):
    files = known.get("file") or ([f"configs/{_OWN_FILES[name]}"] if name in _OWN_FILES else [])
    overrides = known.get("overrides", [])
    for file in map(Path, files):
        describe(file, overrides)
        if name == "sweep":
            cases = [case for path in known.get("cases", ()) for case in read_cases(Path(path))]
            plan(file, overrides, cases or [Case(vary=tuple(known.get("vary", ())))], repeats=1)


def _check_make(arguments):
    """Also checks each cpsim command that the target would run."""
    makefile = (REPOSITORY / "Makefile").read_text()
    for variable in (word.partition("=")[0] for word in arguments if "=" in word):
        if not re.search(rf"\$\({variable}[:)]", makefile):
            raise LookupError(f"the Makefile does not use {variable}")
    concrete = [word for word in arguments if not is_placeholder(word) and "..." not in word]
    dry_run = ["make", "--dry-run", "--no-print-directory", "-C", REPOSITORY, *concrete]
    printed = subprocess.run(dry_run, stdout=subprocess.PIPE, text=True, check=True).stdout
    for line in printed.replace("\\\n", " ").splitlines():
        if line.startswith(".venv/bin/cpsim"):
            for words in calls(line):
                _check_cpsim(Command(words))
