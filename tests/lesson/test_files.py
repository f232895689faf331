"""Lessons that a teacher writes, and the words of all lessons."""

import re

import pytest

from cpbase.errors import InputError
from cpsim.config.modes import MODE_NAMES
from cpsim.lesson import LESSONS
from cpsim.lesson.apparatus import Apparatus
from cpsim.lesson.figures import READINGS
from cpsim.lesson.files import read_lesson
from cpsim.lesson.wording import Facts
from cpsim.results.terms import MODES, TERMS, terms_in
from tests.analysis import made_up
from tests.lesson.example import EXAMPLE, PLAN


@pytest.fixture
def written(tmp_path):
    def write(text, **options):
        (tmp_path / "mine.toml").write_text(text, **options)
        return tmp_path / "mine.toml"

    return write


def test_the_manuals_example_runs(cpsim, written):
    done = cpsim("lesson", written(EXAMPLE), "--answer=a")
    text = " ".join(done.stdout.split())
    assert done.returncode == 0, done.stderr
    assert "Your prediction was right." in text and "CP still pages" in text
    assert text.index("Xstor Expanded storage") < text.index("128 MiB of xstor")


def test_the_manual_lists_every_figure():
    assert [name for name in READINGS if f"`{name}`" not in PLAN] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_is_the_same_lesson(written, encoding):
    text = EXAMPLE.replace("We run", "Café: we run").replace('"throughput"', "“Throughput”")
    lesson = read_lesson(written(text, encoding=encoding, newline="\r\n"))
    assert lesson.asks_about is READINGS["throughput"]
    assert lesson.introduce(Apparatus.classroom([]))[-1].startswith("Café: we run")
    assert lesson.cases["flash"] == ("disks.io_time=0.4ms",)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('figure = "throughput"', 'figure = "thruput"', "did you mean throughput?"),
        ("question =", "qestion =", "did you mean question?"),
        ("stays =", "same =", "a sentence for each of rises, stays, falls"),
        ("{system}", "{throughput}", "nothing has been measured yet"),
        ("{system}", "{system.storge}", "has no key system.storge"),
        ("{system}", "{system", "a brace has no partner"),
        ("{system}", "{system.__class__}", "has no key"),
        ("{paging}", "{flsh.paging}", "did you mean flash?"),
        ("flash.paging > 0", "flash.paging > lots", "no plain number"),
        ("flash.paging > 0", "sometimes", "is no condition"),
        ('when = "flash.paging > 0"', "", "it would never be shown"),
        ("0.4ms", "fast", "runs.flash.set: disks.io_time=fast"),
        ("[runs.flash]", "[runs.system]", "not like a table"),
        ("[runs.spinning]", "", "write 2 to 4 tables"),
        ("enough?", "{system}", "blanks are not filled in here"),
        ("enough?", "x" * 400, "at most 300 characters"),
    ],
)
def test_a_fault_is_named_with_its_line(written, old, new, words):
    assert old in EXAMPLE
    with pytest.raises(InputError, match=r"mine\.toml(:\d+)?: ") as refusal:
        read_lesson(written(EXAMPLE.replace(old, new)))
    assert words in str(refusal.value)


def test_blanks_and_conditions():
    runs = {"a": made_up.typed(rate=10), "b": made_up.typed(rate=25)}
    facts = Facts(Apparatus.classroom([]), runs, ("a", "b"), ("rises", "falls"), "rises")
    assert facts.filled("{throughput};\n{Throughput b a}\n\n{b.throughput} {workload.think}") == [
        "rose from 10.0 to 25.0; fell from 25.0 to 10.0",
        "25.0 620 ms",
    ]
    assert facts.hold("rises and b.throughput>a.throughput and vmrm.floor = 64")
    assert not facts.hold("rises and a.throughput >= 10.5") and not facts.hold("falls")


def test_a_meaning_uses_only_terms_that_are_defined_before_it():
    early = [
        (term.name, later.name)
        for number, term in enumerate(TERMS)
        for later in TERMS[number + 1 :]
        if later.is_in(re.sub(term.pattern, "", term.meaning, flags=re.IGNORECASE))
    ]
    assert early == []
    assert [term.name for term in terms_in(["a frame"])] == [
        "Page",
        "Guest",
        "z/VM",
        "Real storage",
        "Frame",
    ]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_a_shipped_lesson_has_no_undefined_abbreviation_and_whole_sentences_to_choose(lesson):
    text = " ".join(lesson.introduce(Apparatus.classroom(lesson.settings)))
    abbreviations = set(re.findall(r"\b[A-Z][A-Z0-9]+\b", text.replace("z/VM", ""))) - {"IBM", "MB"}
    assert [word for word in abbreviations if not terms_in([word])] == []
    assert all(re.fullmatch(r"[A-Z]\w+( \S+){3,}\.", choice) for choice in lesson.choices.values())


def test_every_mode_is_explained():
    assert tuple(MODES) == MODE_NAMES
