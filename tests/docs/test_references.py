"""What the manual points to exists, and its reference tables leave nothing out."""

import re

import click
import pytest

from cpsim.cli import COMMANDS, cli
from cpsim.config.experiment import Experiment
from cpsim.config.modes import MODE_NAMES
from tests.docs.manual import PAGES, Page
from tests.support import REPOSITORY

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def section(name, heading):
    page = PAGES[name]
    return Page(page.path, page.text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0])


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for link in (link for link in page.links if "://" not in link):
        file, _, anchor = link.partition("#")
        target = page.path.parent / file if file else page.path
        assert target.exists(), link
        if anchor:
            assert PAGES[target.name].anchors.count(anchor) == 1, link


@each_page
def test_paths_in_the_repository_exist(page):
    folders = "configs|cp-sim|docs|linux-guest|tests|vmrm"
    paths = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./*-]*[\w*]", page.text)
    assert [p for p in paths if "NAME" not in p and not any(REPOSITORY.glob(p))] == []


def test_the_readme_lists_every_page():
    listed = {link.removeprefix("docs/") for link in PAGES["README.md"].links}
    assert set(PAGES) - listed == {"README.md"}


def leaves(group, name):
    for word in group.list_commands(None):
        command = group.get_command(None, word)
        if isinstance(command, click.Group):
            yield from leaves(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


def test_the_reference_has_every_command_with_its_options():
    rows = re.findall(
        r"^\| `(cpsim[a-z -]*?[a-z])(?: [A-Z[]|`).*\|(.*)\|$", PAGES["command-line.md"].text, re.M
    )
    documented = {name: set(re.findall(r"--[a-z0-9-]+", options)) for name, options in rows}
    assert len(documented) >= len(COMMANDS)
    assert documented == {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        for name, command in leaves(cli, "cpsim")
    }


def test_the_reference_has_every_environment_variable():
    source = "".join(path.read_text() for path in REPOSITORY.glob("cp-sim/cpsim/**/*.py"))
    read = set(re.findall(r'"((?:CPSIM|XDG)_[A-Z_]+)"', source))
    assert read == {s for s in PAGES["command-line.md"].spans if s.startswith(("CPSIM_", "XDG_"))}


def test_every_mode_has_a_row():
    table = section("experiments.md", "Modes").text
    assert tuple(re.findall(r"^\| `([^`]+)` \|", table, re.MULTILINE)) == MODE_NAMES


def test_every_key_of_an_experiment_is_described():
    named = {span for page in PAGES.values() for span in page.spans}
    named |= {f"workload.{span}" for span in section("experiments.md", "Workloads").spans}
    keys = {
        f"{table}.{key}"
        for table, field in Experiment.model_fields.items()
        for key in getattr(field.annotation, "model_fields", ())
    }
    assert "system.storage" in keys
    assert keys - named == set()


@pytest.mark.parametrize(
    ("heading", "folder"), [("QEMU", "cp-sim/qemu"), ("Linux", "linux-guest/kernel")]
)
def test_every_patch_has_a_row(heading, folder):
    table = section("patches.md", heading).text
    patches = sorted(path.name[:4] for path in (REPOSITORY / folder).glob("patches/*.patch"))
    assert re.findall(r"^\| (\d{4}) \|", table, re.MULTILINE) == patches
