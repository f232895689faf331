"""Every `cpsim` and `make` command and every TOML file in the manual is one that cpsim accepts."""

import re
from contextlib import nullcontext
from subprocess import CalledProcessError

import click
import pytest

from cpbase.errors import InputError
from cpsim.config.describe import describe
from cpsim.config.document import Document
from cpsim.config.experiment import Experiment
from cpsim.config.loading import load_experiment
from cpsim.lesson.files import read_lesson
from tests.docs.checking import check
from tests.docs.manual import PAGES, Command, Page, calls, is_placeholder
from tests.support import REPOSITORY

COMMANDS = {command: name for name, page in PAGES.items() for command in page.commands}
FILES = [(name, block) for name, page in PAGES.items() for block in page.blocks("toml")]
SETTINGS = [
    span.removeprefix("--set ")
    for page in PAGES.values()
    for span in page.spans
    if span.startswith("--set ") and not is_placeholder(span.split()[1])
]


@pytest.fixture(autouse=True)
def in_the_readers_folder(shared_folder, monkeypatch):
    monkeypatch.chdir(shared_folder)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda each: f"{COMMANDS[each]}: {each}")
def test_a_command_is_accepted(command):
    with pytest.raises(InputError) if command.is_refused else nullcontext():
        check(command)


@pytest.mark.parametrize("text", SETTINGS)
def test_a_setting_in_running_text_is_accepted(text):
    load_experiment(REPOSITORY / "configs/demo.toml", text.split(" --set "))


@pytest.mark.parametrize(("name", "text"), FILES, ids=[name for name, _ in FILES])
def test_a_file_is_accepted(name, text, tmp_path):
    example = tmp_path / "example.toml"
    example.write_text(text)
    if "[choices]" in text:
        read_lesson(example)
        return
    if "[directory]" not in text:
        describe(example)
        return
    # A system file names the reader's own files, so only its keys and values can be judged.
    for path in (tmp_path / named for named in re.findall(r'"(\w[\w/.]*)"', text)):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    Document.read(example).validate(Experiment)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("cpsim walk", click.UsageError),
        ("cpsim config list", click.UsageError),
        ("cpsim run", click.MissingParameter),
        ("cpsim down now", click.UsageError),
        ("cpsim run configs/demo.toml --modes none", click.NoSuchOption),
        ("cpsim run configs/demo.toml --engine kvm", click.BadParameter),
        ("cpsim run configs/gone.toml", FileNotFoundError),
        ("cpsim run configs/demo.toml --mode cmm2", InputError),
        ("cpsim demo --set servers.number=2", InputError),
        ("cpsim sweep configs/demo.toml --vary servers.count=2,many", InputError),
        ("cpsim lesson 99", InputError),
        ("make nothing", CalledProcessError),
        ("make regress UPDATED=1", LookupError),
        ("make regress SET=system.infect=none", InputError),
    ],
)
def test_a_mistake_would_be_found(line, error):
    with pytest.raises(error):
        check(Command(*calls(line)))


def test_commands_are_found_wherever_they_stand():
    text = (
        "| `make a` |\n|---|\n\n"
        "```sh\nX=1 .venv/bin/cpsim b \\\n  --c && cpsim 'd e' >> f  # cpsim g\n```\n"
        "```console\n$ echo | cpsim h\ncpsim is ready\n```\n"
    )
    assert Page(REPOSITORY, text).commands == [
        Command(("cpsim", "b", "--c")),
        Command(("cpsim", "d e")),
        Command(("cpsim", "h"), output="cpsim is ready\n"),
        Command(("make", "a"), in_text=True),
    ]
