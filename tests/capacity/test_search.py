"""`cpsim capacity`, on the model."""

import json

import pytest

from cpbase.errors import InputError
from cpbase.units import GIB
from cpsim.capacity.answer import Question, answer
from cpsim.capacity.goals import Point
from cpsim.capacity.search import MOST_GUESTS, Search
from cpsim.capacity.slices import parts_of, slice_of
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode, parse_modes

NONE = Mode.parse("none")
# Each guest keeps 12M of its own and 40M of free memory busy, and the paging disk is slow.
SMALL = """
system = { level = 7, storage = "256M", paging = "2G" }
disks = { paging_volumes = 1, overlap = 1, io_time = "8ms" }
run = { measure = "10s", settle = "60s" }
[groups.web]
count = 2
storage = "128M"
[groups.web.workload]
kind = "profile"
anonymous = "24M"
anonymous_busy = "100%"
clean = "40M"
clean_busy = "20%"
rate = 10
"""


@pytest.fixture
def small(tmp_path):
    (path := tmp_path / "small.toml").write_text(SMALL)
    return path


def fitting(path, *settings, goals=()):
    return answer(Question.read(path, settings, "web", [NONE], goals), print).modes["none"]


@pytest.mark.parametrize("start", [1, 40, 4000])
@pytest.mark.parametrize("truth", [0, 1, 17, 333, MOST_GUESTS])
def test_the_search_brackets_the_limit_in_few_steps(start, truth):
    search = Search("", None, NONE, start, 0.03)
    while count := search.next_count():
        search.note(Point(count, "storage" if count > truth else None))
    assert 0.97 * truth <= search.fits <= truth < search.too_many
    assert len(search.points) < 25


def test_the_answer_its_range_and_its_report(cpsim, small, tmp_path):
    small.write_text(SMALL + '[assumed]\n"groups.web.workload.clean_busy" = ["0%", "100%"]\n')
    out = tmp_path / "out"
    options = "--grow", "web", "--modes", "none,cmma", "--out", out, "--json"
    done = cpsim("capacity", small, *options)
    found = json.loads(done.stdout)
    none, cmma = found["modes"]["none"], found["modes"]["cmma"]
    assert 2 <= none["low"] < none["fits"] < none["high"] <= 12
    assert none["limit"].startswith("real storage")
    assert none["overcommit"] == none["fits"] / 2
    assert cmma["fits"] >= none["fits"] and cmma["needs_volatile_pages"]
    assert "busy" in found["assumptions"][0]["topic"]
    assert "[none, as written] 2: fit" in done.stderr
    page = (out / "report.html").read_text()
    assert "never been compared with a running z/VM" in page and "<svg" in page


def test_it_names_what_runs_out_first(small):
    assert fitting(small, "system.paging=64M").limit == "paging space"
    busy = "system.storage=4G", "groups.web.workload.cpu=60%", "model.processors=2"
    assert fitting(small, *busy).limit == "processors"


def test_a_goal_of_latency_takes_the_place_of_the_usual_one(small):
    lax, strict = (fitting(small, goals=[f"web.p95={time}"]) for time in ("10s", "10us"))
    assert strict.fits == 0 and "web's p95 is" in strict.limit
    assert lax.fits > fitting(small).fits


def test_a_slice_has_its_share_of_storage_guests_and_paging_paths(small):
    large = "system.storage=256G", "disks.paging_volumes=16", "disks.overlap=4"
    experiment = load_experiment(small, large)
    sliced = slice_of(experiment, parts_of(experiment, "web", 3200), NONE)
    part = sliced.experiment
    assert (sliced.times, part.system.storage, part.groups["0"].count) == (64, 4 * GIB, 50)
    assert part.disks.paging_volumes * part.disks.overlap == 1


@pytest.mark.parametrize(
    ("group", "goal", "modes", "cause"),
    [
        ("db", "web.p95=1s", "none", "the groups of .* are web"),
        ("web", "db.p95=1s", "none", "the groups that get requests are web"),
        ("web", "web.p90=1s", "none", "write GROUP.p95=200ms"),
        ("web", "web.rate=80", "none", "such as 80%"),
        ("web", "web.p95=1s", "cpuplugd", "cpuplugd"),
    ],
)
def test_a_bad_question_is_refused_before_any_run(small, group, goal, modes, cause):
    with pytest.raises(InputError, match=cause):
        Question.read(small, [], group, parse_modes(modes), [goal])
