"""The cache builds once, resumes, and explains failures."""

import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cpbase.errors import RunError
from cpsim.build.cache import BUILDS_KEPT, Recipe, cache_directory, fingerprint
from tests.support import eventually, is_alive

pytestmark = pytest.mark.usefixtures("cache")


def shell_recipe(script, *inputs):
    def build(job):
        job.run("sh", "-ec", script)
        return {"thing": "1.0"}

    return Recipe("thing", "Making a thing", inputs, build)


@pytest.fixture
def builds(tmp_path):
    """A file with a line for each build that ran."""
    (tmp_path / "builds").touch()
    return tmp_path / "builds"


def counted(builds, *inputs):
    return shell_recipe(f"echo >>{builds}; echo made >out/thing", *inputs)


def test_a_product_is_built_once_for_each_set_of_inputs(tmp_path, builds):
    source = tmp_path / "source"
    products = []
    for text in ("one", "one", "two", "one"):
        source.write_text(text)
        products.append(counted(builds, source).ensure())
    assert builds.read_text().count("\n") == 2
    assert products[0] == products[1] == products[3] != products[2]
    assert products[0].versions == {"thing": "1.0"}


def test_the_key_follows_contents_and_names_but_not_the_checkout(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    (first / "patches").mkdir(parents=True)
    (first / "patches/1.patch").write_text("change")
    shutil.copytree(first, second)
    assert fingerprint([first]) == fingerprint([second])
    (second / "patches/1.patch").rename(second / "patches/2.patch")
    assert fingerprint([first]) != fingerprint([second])


def test_a_changed_source_changes_what_is_built_from_it(builds):
    assert (
        counted(builds, counted(builds, "a")).label != counted(builds, counted(builds, "b")).label
    )


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_a_damaged_product_is_built_again(builds, damage):
    damage(counted(builds).ensure().directory / "thing")
    assert (counted(builds).ensure().directory / "thing").read_text() == "made\n"


def test_simultaneous_builds_share_one(builds):
    with ThreadPoolExecutor(4) as pool:
        products = list(pool.map(lambda _: counted(builds).ensure(), range(4)))
    assert builds.read_text().count("\n") == 1
    assert len({product.directory for product in products}) == 1


def test_old_builds_are_removed(cache, builds):
    for number in range(BUILDS_KEPT + 2):
        latest = counted(builds, str(number)).ensure()
    assert len(list((cache / "products").iterdir())) == BUILDS_KEPT
    assert latest.directory.exists()
    assert not any((cache / "work").iterdir())


def test_a_failure_names_its_log_and_the_next_build_resumes(cache):
    recipe = shell_recipe("test -e half || { touch half out/stale; echo it broke; exit 3; }")
    with pytest.raises(RunError) as failure:
        recipe.ensure()
    for expected in ("status 3", "  it broke\n", str(cache / "logs/thing.log"), "cpsim setup"):
        assert expected in str(failure.value)
    assert recipe.cached() is None
    assert not (recipe.ensure().directory / "stale").exists()


def test_ctrl_c_ends_the_processes_of_a_step(cache, tmp_path):
    pid_file = tmp_path / "pid"
    script = f"sleep 600 & echo $! >{pid_file}; wait"
    program = (
        "from cpsim.build.cache import Recipe;"
        f"Recipe('thing', 'Waiting', [], lambda job: job.run('sh', '-c', {script!r})).ensure()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as builder:
        eventually(lambda: pid_file.exists() and pid_file.read_text())
        builder.send_signal(signal.SIGINT)
    eventually(lambda: not is_alive(int(pid_file.read_text())))
    assert not (cache / "products").exists()


def test_a_cache_that_cannot_be_written_is_explained(cache, builds):
    cache.write_text("a file in its place")
    with pytest.raises(RunError, match="Set CPSIM_CACHE"):
        counted(builds).ensure()


def test_an_imported_release_takes_the_place_of_another():
    recipe = Recipe("thing", "A thing", ["input"], lambda job: {"thing": "1.1"})
    recipe.ensure()
    (cache_directory() / "imported").mkdir()
    recipe.adopt(cache_directory() / "imported", {"thing": "1.2"})
    assert recipe.cached().versions == {"thing": "1.2"}
