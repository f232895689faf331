"""The MOM policy language. Expected values are those that MOM's own interpreter gives."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpbase.errors import FileError
from tests.support import fuzzed
from vmrm.mom.entity import GUEST_FIELDS, HOST_FIELDS, Entity
from vmrm.mom.evaluator import Evaluator, evaluate
from vmrm.mom.reader import Program, parse

HOST = [{"mem_available": 1000, "mem_free": 100}, {"mem_available": 1000, "mem_free": 300}]
GUESTS = {
    "web1": [{"balloon_cur": 500, "mem_unused": 40}],
    "db1": [{"balloon_cur": 800, "mem_unused": None}],
}


def entities():
    guests = [Entity({"name": name}, GUEST_FIELDS, rows) for name, rows in GUESTS.items()]
    return Entity({"name": "Host"}, HOST_FIELDS, HOST), guests


def value(text):
    evaluator = Evaluator(*entities())
    return [evaluator.value_of(each) for each in parse(text, Path("p"))][-1]


def outcome(text):
    return evaluate(Program((), tuple(parse(text, Path("p"))), ""), *entities())


def targets(done):
    return {n: c["balloon_target"].value for n, c in done.guests.items() if "balloon_target" in c}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(+ 0x1F 0o17)", 46),
        ("[* -.5 1e3]", -500.0),
        ("(/ 7 2)", 3.5),
        ("(sub (shl 1 4) (>> 9 1))", 12),
        ("(+ 'a\\n' \"#b\") # no line end", "a\\n#b"),
        ("(defvar a-1 5) a-1", 5),
        ("(defvar x 1) (defvar x 2) x", 1),
        ("(if 1 {(defvar x 7)} 0) x", 7),
        ("(defvar x 1) (let ((x 2) (y x)) (set x 9)) x", 1),
        ("(let ((x 2) (y (+ x 1))) x y)", 3),
        ("(def f (quest) guest) (let ((guest 4)) (f 0))", 4),
        ("(def f (a b) (- a b)) (defvar a 10) (defvar b 3) (f b a)", 0),
        ("(def f () 1) (defun f () 2) (f)", 2),
        ("(def max (a b) 0) (max 1 2)", 2),
        ("(def f (n) (if (< n 1) 0 (+ n (f (- n 1))))) (f 100)", 5050),
        ("(defvar x 0) (or 1 (setq x 5)) x", 5),
        ("(and 2 0 3)", 0),
        ("(and 2)", 2),
        ("(if 1 2 (undefined))", 2),
        ("(null nil '')", True),
        ("(null 0)", False),
        ("(valid 0 nil)", False),
        ("(debug 1 (abs -2))", 2),
        ("(with Guests g g.balloon_cur)", (500, 800)),
        ('(with Guests g (g.Stat "mem_unused" 7))', (40, 7)),
        ('(with Guests g (let ((n (g.Prop "name"))) (n.startswith "db")))', (False, True)),
        ('(+ Host.mem_free (Host.StatAvg "mem_free"))', 500.0),
        ('(Host.StatAvg "swap_in")', 0.0),
        (
            '(Host.SetVar "v" 3) (Host.Control "c" 4) (* (Host.GetVar "v") (Host.GetControl "c"))',
            12,
        ),
    ],
)
def test_values(text, expected):
    found = value(text)
    assert found == expected and isinstance(found, type(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("; Lisp", "a comment starts with #"),
        ("017", "cannot read the number"),
        ("(+ 1\n 2", "never closed"),
        ("(+ 1 2]", "does not match the ( of line 3"),
        ("'open", "never ends"),
        ("()", "must start with a function's name"),
        ("(+ 1 2 3)", "+ takes 2 arguments, not 3"),
        ("(if 1 2)", "if takes 3 arguments"),
        ("(set x 1)", "x is not defined"),
        ("True", "True is not defined"),
        ("(defvr x 1)", "did you mean defvar?"),
        ("Host.mem_fre", "did you mean mem_free?"),
        ("(/ 1 0)", "division by zero"),
        ("(+ Host.swap_in 1)", "Host has no swap_in"),
        ("(with Guests g (+ nil 1))", "cannot take nil"),
        ('(Host.Control "ksm_run" Host)', "needs a number"),
        # Python's own attributes are out of reach.
        ("Host.__class__", "has no field or method"),
        ("Host.controls", "has no field or method"),
        ("Host.Stat.__globals__", "has no field or method"),
        ("abs.run", "has no member"),
        ("(let ((s '{0}')) (s.format Host))", "has no member"),
        # Work and sizes are bounded.
        ("(def f () (f)) (f)", "nest more than 500 deep"),
        ("(def f (n) (if n (+ (f (- n 1)) (f (- n 1))) 0)) (f 60)", "limit of 204000 steps"),
        ("(" * 300, "nest at most 200 deep"),
        ("(<< 1 99999999999)", "at most 256 bits"),
        ("(def f (n) (f (* n n))) (f 3)", "at most 256 bits"),
        ("(* 1e200 1e200)", "too large"),
        ("(* 'ab' 99999999999)", "at most 4096"),
        ("(def f (s) (f (+ s s))) (f 'a')", "at most 4096 characters"),
        ("(defvar s (* 'a' 4096)) (with s x (* 'b' 4096))", "limit of 204000 steps"),
        ("(def f (l) (f (with Guests g l))) (f 1)", "at most 100000 items"),
    ],
)
def test_a_fault_names_its_line(text, message):
    with pytest.raises(FileError, match=r"^p:3: ") as caught:
        outcome(f"# a comment\n0\n{text}")
    assert message in str(caught.value)


def test_controls_are_truncated_and_know_where_they_were_set():
    done = outcome('0\n(with Guests g (g.Control "balloon_target" (/ g.balloon_cur 3)))')
    assert targets(done) == {"web1": 166, "db1": 266}
    assert str(done.guests["db1"]["balloon_target"].place) == "p:2"


@pytest.mark.parametrize("read", ["g.mem_unused", '(g.StatAvg "mem_unused")'])
def test_a_missing_statistic_spares_that_guest_and_no_other(read):
    done = outcome(
        '(with Guests g {(g.Control "balloon_target" 1)'
        f' (g.Control "balloon_target" (- g.balloon_cur {read}))}})'
    )
    assert targets(done) == {"web1": 460}
    assert "db1 has no mem_unused" in done.withheld["db1"]


def test_a_missing_host_average_is_not_acted_on():
    done = outcome('(with Guests g (g.Control "balloon_target" (Host.StatAvg "swap_in")))')
    assert targets(done) == {}


WORDS = "def let if with set defvar + * << < and null min f x Guests Host.Control Host.StatAvg"
ATOMS = st.sampled_from([*WORDS.split(), "0", "-2", "1e300", "nil", "'ksm_run'", "x.y", "Host"])
FORMS = st.recursive(
    ATOMS,
    lambda inner: st.tuples(st.sampled_from(["()", "{}"]), st.lists(inner, max_size=4)).map(
        lambda form: form[0][0] + " ".join(form[1]) + form[0][1]
    ),
)


@fuzzed(300)
@given(FORMS)
def test_any_policy_runs_or_is_refused_with_its_line(text):
    try:
        outcome(f"(defvar x 1) (def f (x) x)\n{text}")
    except FileError as error:
        assert str(error).startswith("p:2: ")
