"""`cpsim lesson` as a student meets it."""

import os
import pty
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from cpsim.lesson import LESSONS
from cpsim.lesson.figures import READINGS
from tests.analysis import made_up

REPOSITORY = Path(__file__).parents[2]
LATENCY = READINGS["response_time"]
AMPLE = "--set=system.storage=4G"
PROMPT = b"Your prediction ("


@pytest.fixture
def lesson(cpsim, tmp_path):
    """Runs where QEMU, the kernel and the root image are refused, and gives the output."""
    missing = ("CPSIM_QEMU", "CPSIM_KERNEL", "CPSIM_ROOT_IMAGE", "CPSIM_FIRMWARE")
    env = os.environ | dict.fromkeys(missing, str(tmp_path / "missing"))

    def run(*arguments, **options):
        done = cpsim("lesson", *arguments, **({"env": env, "cwd": REPOSITORY} | options))
        assert done.returncode == 0, done.stderr
        assert max(map(len, done.stdout.splitlines())) <= 80
        return done.stdout

    return run


def flowing(text):
    return " ".join(text.split())


def outcome(text):
    return re.search(r"The outcome is (\w)\)", text)[1]


def test_the_list_names_every_lesson(lesson):
    listed = re.findall(r"^  (\d)  (\w+)", lesson(), re.MULTILINE)
    assert listed == [(str(n), each.name) for n, each in enumerate(LESSONS, start=1)]
    assert len(listed) == 6


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("essa", "b", "its contents were nowhere, and CP had saved 0 pages"),
        ("waste", "c", "on disk already"),
        ("balloon", "a", "was left with 64 MiB"),
        ("floor", "a", "Each pushes the other out"),
        ("volatile", "a", "dropped 100% of those pages"),
        ("reporting", "c", "what a guest has once read stays with it"),
    ],
)
def test_each_lesson_shows_its_effect(lesson, name, answer, words):
    text = lesson(name, "--answer", answer)
    assert text.index("Predict") < text.index("Result (modelled") < text.index("Why\n")
    assert "Your prediction was right." in flowing(text)
    assert words in flowing(text)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("waste", "CP did not use its paging disks"),
        ("balloon", "No balloon took a page"),
        ("floor", "the floor had nothing to do"),
        ("volatile", "CP took no frames at all"),
    ],
)
def test_with_ample_storage_the_outcome_and_the_words_change(lesson, name, words):
    text = lesson(name, AMPLE)
    assert outcome(text) == "b"
    assert words in flowing(text)


def test_a_run_without_a_response_is_not_described_in_numbers():
    served, silent = (
        made_up.typed(latency_ms={"p50": ms, "p95": ms, "p99": ms}) for ms in (25.0, None)
    )
    assert LATENCY.change(served, silent) == "went from 25 to none"
    assert [LATENCY.trend(served, silent), LATENCY.trend(silent, served)] == ["rises", "falls"]


def steps(text):
    return re.findall(r"(\w\w) -> (\w\w)", text)


def assert_one_pages_life(text):
    states = steps(text)
    assert all(one[1] == following[0] for one, following in pairwise(states))
    assert states[0][0] in ("Uz", "Ur")
    stolen = states.index(("Vr", "Vz"))
    assert states[stolen - 2 : stolen] == [("Vr", "Sr"), ("Sr", "Vr")]
    assert states[stolen + 1][0] == "Vz"
    assert re.search(r"CP steals +Vr -> Vz +CP discards it", text)
    assert outcome(text) == "b"


def test_one_modelled_page_goes_through_the_states(lesson):
    assert_one_pages_life(lesson("1"))


@pytest.mark.guests
def test_one_real_page_goes_through_the_states(lesson):
    text = lesson("essa", "--engine=live", env=None)
    assert "Result (live" in text
    assert_one_pages_life(text)


def test_the_printed_command_repeats_the_run(lesson, cpsim):
    text = lesson("balloon", "--set=run.seed=7").replace("\\\n", "")
    last = re.findall(r"^  cpsim (run .*)", text, re.MULTILINE)[-1]
    shown = re.search(r"^  Requests a second .* (\S+)$", text, re.MULTILINE)[1]
    assert f" {shown} tx/s" in cpsim(*last.split(), cwd=REPOSITORY).stderr


@pytest.mark.parametrize(
    ("typed", "words"),
    [("", "no prediction"), ("B)\r\n", "was right"), ("a\n", "You predicted a)")],
)
def test_a_prediction_can_be_piped_in(lesson, typed, words):
    assert words in flowing(lesson("1", input=typed))


def test_a_silent_pipe_does_not_hold_up_the_lesson(lesson):
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, os.fdopen(writer, "w"):
        assert "no prediction" in flowing(lesson("1", stdin=stdin))


def in_a_terminal(answers, **variables):
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | variables
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "cpsim", "lesson", "1"]
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        seen, given = b"", 0
        while b"Next is" not in seen:
            seen += os.read(ours, 4096)
            if seen.count(PROMPT) > given:
                os.write(ours, answers[given])
                given += 1
        assert process.wait() == 0
    os.close(ours)
    return seen


def test_a_terminal_is_asked_until_it_answers():
    seen = in_a_terminal([b"maybe\n", b"b\n"])
    assert b"not one of the letters" in seen
    assert b"was right" in seen
    assert b"\x1b[" in seen


def test_no_color_leaves_no_escape_sequence():
    assert b"\x1b" not in in_a_terminal([b"\n"], NO_COLOR="1")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ballon"], "did you mean balloon?"),
        (["7"], "1 to 6"),
        (["1", "--answer=c"], "not one of a, b"),
        (["2", "--set=servers.cuont=2"], "count"),
        (["5", "--set=run.mode=none"], "chooses its own modes"),
        (["5", "--set=workload.kind=cycle"], "chooses its own modes"),
        (["5", "--set=system.mdc=false"], "sets system.mdc for each of its runs"),
        (["missing.toml"], "cannot read it"),
    ],
)
def test_bad_input_is_refused_before_the_lesson_begins(cpsim, arguments, words):
    done = cpsim("lesson", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_a_lesson_needs_only_the_packages_that_make_lesson_installs():
    """Those of `.venv/for-model` in the Makefile."""
    others = ["vl_convert", "numpy", "scipy", "jinja2", "prompt_toolkit", "textual", "distributed"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({others})); import cpsim.cli as c; c.main()"
    )
    argv = [sys.executable, "-c", script, "lesson", "balloon", "--answer=a"]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
