"""Runs each page's code blocks in order, on the model. docs/contributing.md states the rule."""

import os

import pytest

from cpsim.build import ensure_model, host_program
from tests.docs.checking import parse
from tests.docs.manual import PAGES, is_placeholder
from tests.support import REPOSITORY

RUN_ELSEWHERE = {
    "operating.md": "tests/system/test_walkthrough.py",
    "teaching.md": "tests/lesson/test_class_plan.py",
    "linux.md": "tests/debian/test_using.py",
}
NO_MODEL = {"bench", "conformance", "console", "exec", "ipl", "kvm-host", "torture", "validate"}


def reason_not_to_run(page, example):
    words = example.words
    if page.name in RUN_ELSEWHERE:
        return "another test runs it"
    if page.name == "measurements.md":
        return "it is the record of a live measurement"
    if any(map(is_placeholder, words)):
        return "it is a pattern to fill in"
    if words[0] == "make":
        return "it sets up the checkout"
    if words[1] in NO_MODEL:
        return "it needs real guests"
    if words[1] in ("setup", "doctor", "tool", "top") or "--scheduler" in words:
        return "it needs a Debian mirror, a terminal or a cluster"
    if words[1] != "up" and any(word.startswith("configs/ibm-") for word in words):
        return "it measures the full-size study"
    return None


def runnable(page):
    return [example for example in page.examples if not reason_not_to_run(page, example)]


@pytest.fixture
def environment(tmp_path):
    """The user's cache stays as it is, and a use of the live engine is refused."""
    return os.environ | {
        "CPSIM_CACHE": str(tmp_path / "cache"),
        "CPSIM_BINARIES": str(ensure_model()[0].parent),
        "CPSIM_HOST_PROGRAMS": str(host_program("mke2fs").parent),
        "CPSIM_FIRMWARE": str(tmp_path / "missing"),
    }


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if runnable(page)])
def test_the_examples_of_a_page(name, cpsim, folder, environment):
    for line, shown in PAGES[name].shell_lines:
        if line.startswith("cat "):
            (folder / line.removeprefix("cat ")).write_text(shown)
    examples = runnable(PAGES[name])
    try:
        for example in examples:
            command, given = parse(example.words)
            is_live = "engine" not in given and any(p.name == "engine" for p in command.params)
            arguments = [*example.words[1:], *["--engine", "model"] * is_live]
            done = cpsim(*arguments, cwd=folder, env=environment)
            status = 2 if example.is_refused else 0
            assert done.returncode == status, f"{example}\n{done.stdout}{done.stderr}"
            # What a running system answers was taken from real guests.
            if example.output and command.name != "cp":
                assert done.stdout + done.stderr == example.output
    finally:
        if any(example.words[1] == "up" for example in examples):
            cpsim("down", "--within", "0", env=environment)


@pytest.mark.parametrize(("name", "test"), RUN_ELSEWHERE.items())
def test_the_other_test_still_reads_its_page(name, test):
    assert f"docs/{name}" in (REPOSITORY / test).read_text()
