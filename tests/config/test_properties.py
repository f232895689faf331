"""Seeded properties of the parsers: spelling never matters, and no input crashes one."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpbase.errors import InputError
from cpbase.units import MIB, format_size, parse_size
from cpsim.config.describe import describe
from cpsim.config.directory import load_directory
from cpsim.config.render import render
from tests.config.forms import FORMS
from tests.support import REPOSITORY, fuzzed
from vmrm.config import load_config

seeded = fuzzed(100)

userids = st.text("ABCXYZ019$@", min_size=1, max_size=8)
forms = st.sampled_from(list(FORMS.values()))
cases = st.sampled_from([str.upper, str.lower, str.title])
machines = st.tuples(
    st.integers(1, 99999),
    st.booleans(),
    st.dictionaries(st.integers(0, 0xFFFF), st.integers(1, 65520), max_size=3),
)


def spelled(draw, keyword, shortest, *operands):
    """A statement with any abbreviation, indent, spacing and case, and perhaps a comment."""
    name = keyword[: draw(st.integers(shortest, len(keyword)))]
    text = (" " * draw(st.integers(1, 3))).join([name, *map(str, operands)])
    before = draw(st.sampled_from(["", "\n", "*\n", "  * USER NOT ME\n"]))
    return before + " " * draw(st.integers(0, 2)) + draw(cases)(text) + "\n"


@seeded
@given(st.dictionaries(userids, machines, min_size=1, max_size=4), forms, st.data())
def test_any_spelling_of_a_directory_gives_the_same_users(write, expected, form, data):
    text = ""
    for userid, (mib, memassist, disks) in expected.items():
        text += spelled(data.draw, "USER", 1, userid, "HUSH", f"{mib}M", "1T", "G")
        text += spelled(data.draw, "OPTION", 1, "APPLMON" if memassist else "NOMEMASSIST")
        for device, size in disks.items():
            text += spelled(data.draw, "MDISK", 1, f"{device:X}", 3390, 1, f"{size:04}", "V", "MR")
    directory = load_directory(write(form(text)))
    assert {
        user.userid: (
            user.storage_bytes // MIB,
            user.memassist,
            {device: disk.size_bytes // (180 * 4096) for device, disk in user.disks.items()},
        )
        for user in directory.users.values()
    } == expected
    assert not directory.warnings
    assert "HUSH" not in repr(directory).upper()


@seeded
@given(st.lists(userids, min_size=1, max_size=4, unique=True), forms, cases, st.data())
def test_any_layout_of_notify_gives_the_same_users(write, expected, form, case, data):
    gaps = st.sampled_from([" ", ",\n", " , /* it's, */\n  ", ",\n* aside\n", "\nNOTIFY MEMORY "])
    text = "NOTIFY MEMORY " + expected[0]
    text += "".join(data.draw(gaps) + userid for userid in expected[1:])
    assert list(load_config(write(form(case(f"* VMRM\n{text}\n")))).notify) == expected


@seeded
@given(st.integers(0, 1 << 50), st.sampled_from([0, 10, 20, 30]))
def test_a_formatted_size_reads_back(number, shift):
    assert parse_size(format_size(number << shift)) == number << shift


junk = st.one_of(
    st.sampled_from(
        ["", "0", "-1", "*", ",", "=", '"', "/*", "[]", "{}", "[x]", "nan", "9" * 5000]
    ),
    st.sampled_from(["USER", "PROFILE", "INCLUDE", "END", "16E", "1e999", "true", "\n", "a.b"]),
    st.text(max_size=6),
)


@pytest.mark.parametrize(
    "name",
    [
        "demo.toml",
        "site/system.toml",
        "site/user.direct",
        "site/vmrm.config",
        "site/linux.parm",
        "sweeps/ibm-study.toml",
        "../vmrm/mom/shipped/10-balloon.policy",
    ],
)
@seeded
@given(edits=st.lists(st.tuples(st.randoms(use_true_random=True), junk), min_size=1, max_size=3))
def test_a_damaged_file_is_understood_or_refused(write, name, edits):
    for sibling in (REPOSITORY / "configs" / "site").iterdir():
        write(sibling.read_bytes(), sibling.name)
    lines = (REPOSITORY / "configs" / name).read_text().splitlines()
    statements = [line.split() for line in lines if line.strip()[:1] not in "*#"]
    for random, word in edits:
        words = random.choice(statements)
        words[random.randrange(len(words))] = word
    path = write("\n".join(map(" ".join, statements)))
    with contextlib.suppress(InputError):
        description = describe(path)
        assert render(json.loads(json.dumps(description))) == render(description)


@seeded
@given(st.binary(max_size=200))
def test_arbitrary_bytes_after_an_entry_never_crash(write, data):
    path = write(b"USER A HUSH 1G\n" + data)
    try:
        shown = repr(describe(path))
    except InputError as error:
        shown = str(error)
    assert "HUSH" not in shown
