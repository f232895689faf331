"""Import and capacity, against real guests."""

import time

import pytest

from cpbase.units import PAGES_PER_MIB
from cpsim.capacity.answer import Question, answer
from cpsim.config.loading import load_experiment
from cpsim.experiment import engines
from cpsim.experiment.procedure import measure
from cpsim.transcripts.experiment import as_experiment
from cpsim.transcripts.reading import read_pastes
from tests.support import run_one

pytestmark = [pytest.mark.guests, pytest.mark.long]

ASKED = "CPLEVEL", "STORAGE", "FRAMES", "XSTORE", "ALLOC PAGE", "MDCACHE", "NAMES"
# The group `web` grows. Its guests' size is like no other's, and tells it after the import.
SHAPES = {
    "profiles in ample storage": """
        system = { level = 7, storage = "768M", paging = "2G" }
        run.mode = "none"
        [groups.web]
        count = 2
        storage = "192M"
        workload = { kind = "profile", anonymous = "30M", clean = "80M", free = "30M", rate = 5 }
        [groups.db]
        count = 1
        storage = "320M"
        workload = { kind = "profile", anonymous = "180M", clean = "40M", dirty = "4M", rate = 8 }
    """,
    "overcommitted Apache of 2007": """
        system = { storage = "256M", xstor = "64M", paging = "2G" }
        run.mode = "none"
        [groups.web]
        count = 4
        storage = "128M"
        workload = { files = 60, file_size = "1M" }
    """,
    "Apache with volatile pages": """
        system = { level = 7, storage = "512M", paging = "1G" }
        run.mode = "cmma"
        [groups.web]
        count = 3
        storage = "160M"
        workload = { files = 90, file_size = "1M" }
    """,
    "anonymous memory beside idle guests": """
        system = { storage = "512M", xstor = "0", paging = "2G" }
        run.mode = "none"
        [groups.web]
        count = 2
        storage = "160M"
        workload = { kind = "memknobs", size = "72M", min_size = "72M", think = "200ms" }
        [groups.spare]
        count = 2
        storage = "256M"
        workload.kind = "idle"
    """,
    "overcommitted profiles that free memory": """
        system = { level = 7, storage = "320M", paging = "1536M" }
        run.mode = "cmma-unused"
        [groups.web]
        count = 3
        storage = "256M"
        workload = { kind = "profile", anonymous = "60M", clean = "30M", free = "110M", rate = 4 }
        [groups.files]
        count = 1
        storage = "128M"
        workload = { kind = "dirty", size = "32M", think = "300ms" }
    """,
}


def capacity(path, like):
    size, mode = like.groups["web"].storage, like.run.mode
    (group,) = (name for name, g in load_experiment(path).groups.items() if g.storage == size)
    return answer(Question.read(path, [], group, [mode], []), print).modes[mode.name]


def pasted(experiment, path):
    """What an operator would type under load. Returns the MiB that the guests have resident."""
    plan = engines.checked(experiment, "live")
    with engines.started(plan, None, print) as testbed:
        measure(plan.timed, testbed, print)
        with testbed.clients("load"):
            time.sleep(5)
            running, userids, lines = testbed.running, list(experiment.storage_by_user()), []
            for userid in userids:
                lines += [f"{userid.lower()}:~ # cat /proc/meminfo"]
                lines += [running.shell(userid, "cat /proc/meminfo")]
            queries = [*(f"QUERY {each}" for each in ASKED), "INDICATE LOAD"]
            for command in (*queries, *(f"INDICATE USER {userid}" for userid in userids)):
                lines += [command, *running.command(command).lines, "Ready;"]
            users = [user for user in running.sample()["users"] if user["userid"] in userids]
    path.write_text("\n".join(lines))
    return sum(user["resident_pages"] for user in users) / PAGES_PER_MIB


@pytest.mark.parametrize("shape", SHAPES)
def test_a_system_that_is_pasted_and_imported_is_like_itself(shape, tmp_path):
    original, paste, imported = (tmp_path / name for name in ("own.toml", "cp.txt", "new.toml"))
    original.write_text(SHAPES[shape])
    experiment = load_experiment(original, ["run.measure=10", "run.settle=40"])
    resident_mib = pasted(experiment, paste)
    imported.write_text(as_experiment(read_pastes([paste])).text)

    again = run_one(load_experiment(imported, ["run.measure=30"]), "model")
    again_mib = sum(guest["resident_mib"] for guest in again["guests"])
    own, found = (capacity(path, experiment) for path in (original, imported))
    print(f"{shape}: {resident_mib:.0f} MiB resident, then {again_mib:.0f}; {own.fits} fit, then")
    print(f"{shape}: {found.fits}, from {found.low} to {found.high}")
    assert again_mib == pytest.approx(resident_mib, rel=0.15)
    assert found.low <= own.fits <= found.high


SMALL = """
system = { level = 7, storage = "256M", paging = "2G" }
disks = { paging_volumes = 1, overlap = 1, io_time = "8ms" }
run = { mode = "none", measure = "20s", settle = "120s" }
[groups.web]
count = 2
storage = "128M"
workload = { kind = "profile", anonymous = "40M", anonymous_busy = "90%", clean = "20M", rate = 6 }
"""


def test_as_many_as_fit_meet_the_goal_and_half_as_many_again_do_not(tmp_path):
    (path := tmp_path / "small.toml").write_text(SMALL)
    fits = capacity(path, load_experiment(path)).fits

    def rate_of_each(count, *settings):
        run = run_one(load_experiment(path, [f"groups.web.count={count}", *settings]), "live")
        return run["tx_per_s"] * run["dilation"] / count

    ample = rate_of_each(1, "system.storage=1G")
    kept = {count: rate_of_each(count) / ample for count in (fits, round(1.5 * fits))}
    print(f"shares of {ample:.2f} tx/s that are kept: {kept}")
    assert kept[fits] >= 0.9 > kept[round(1.5 * fits)]
