"""QEMU's header and the assist library declare the same interface, and no compiler sees both."""

import re

import pytest

from tests.support import REPOSITORY

SERIES = "".join(path.read_text() for path in REPOSITORY.glob("cp-sim/qemu/patches/*.patch"))
# One patch adds the whole header, and no other changes it.
(ADDED,) = re.findall(r"\+\+\+ b/include/system/cpsim-abi.h\n@@.*((?:\n\+.*)*)", SERIES)
HEADER = ADDED.replace("\n+", "\n")
SOURCES = [*REPOSITORY.glob("cp-sim/assist/src/*.rs"), REPOSITORY / "cp-sim/link/src/messages.rs"]
RUST = re.sub(r"//.*", "", "".join(path.read_text() for path in SOURCES))
C = re.sub(r"(?s)/\*.*?\*/", "", HEADER)


def c_type(declaration):
    """As Rust names it."""
    word = declaration.split()[0]
    if "*" in declaration:
        return "pointer"
    if sized := re.fullmatch(r"(u?)int(\d+)_t", word):
        return (sized[1] or "i") + sized[2]
    return {"size_t": "usize", "bool": "bool", "void": ""}[word]


def c_members(name):
    for member in re.search(rf"struct {name} \{{([^}}]*);", C)[1].split(";"):
        if function := re.fullmatch(r"(?s)\s*(.*)\(\*(\w+)\)\((.*)\)", member):
            result, name, parameters = function.groups()
            yield name, [*filter(None, map(c_type, parameters.split(",")))], c_type(result)
        else:
            yield re.search(r"\w+$", member)[0], None, c_type(member)


def rust_type(text):
    return "pointer" if text.strip().startswith(("&", "*")) else text.strip()


def rust_members(name):
    body = re.search(rf"struct {name}(?:<'a>)? \{{([^}}]*),", RUST)[1]
    for name, kind in re.findall(r"(\w+):\s+((?:[^,(]|\([^)]*\))*)", body):
        if function := re.search(r"(?s)fn\((.*)\)(?: -> (.*))?", kind):
            parameters = (each.split(": ")[-1] for each in function[1].split(","))
            yield name, [*filter(None, map(rust_type, parameters))], rust_type(function[2] or "")
        else:
            yield name, None, rust_type(kind)


@pytest.mark.parametrize(
    ("in_c", "in_rust"),
    [
        ("CpsimServices", "Qemu"),
        ("CpsimAssist", "Assist"),
        ("CpsimCpu", "RawCpu"),
        ("CpsimInterruption", "Interruption"),
        ("CpsimExtent", "Extent"),
        ("CpsimStat", "Stat"),
    ],
)
def test_a_structure_has_the_same_members_in_the_same_order(in_c, in_rust):
    assert list(c_members(in_c)) == list(rust_members(in_rust))


@pytest.mark.parametrize("name", ["ABI_VERSION", "READ_WRITE", "ON_DASD", "SHARED"])
def test_a_constant_has_the_same_value(name):
    value = re.search(rf"#define CPSIM_{name} +(\d+)", C)[1]
    assert re.search(rf"const {name}: [iu]32 = (\d+);", RUST)[1] == value
