"""Debian's unmodified s390x kernel, brought as a user's own."""

import pytest

from cpsim.build import recipes
from cpsim.build.choices import Choices
from cpsim.system import attach
from tests.support import eventually

pytestmark = pytest.mark.guests

NAME = "stock"
SYSTEM_FILE = """
[system]
storage = "256M"

[directory]
file = "user.direct"

[users.DEBIAN]
kernel = "{directory}/kernel"
initrd = "{directory}/initrd"
root = "built"
"""


@pytest.fixture(scope="module")
def stock():
    return recipes.stock_kernel(Choices.load()).ensure()


@pytest.fixture(scope="module")
def brought_up(cpsim, stock, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "user.direct").write_text("USER DEBIAN NOPASS 256M 256M G\n IPL CMS\n")
    (site / "system.toml").write_text(SYSTEM_FILE.format(directory=stock.directory))
    done = cpsim("up", site / "system.toml", "--mode", "cmma+fpr", "--system", NAME)
    assert done.returncode == 0, done.stderr
    yield done
    cpsim("down", "--system", NAME)


@pytest.fixture
def system(brought_up):
    with attach(NAME) as running:
        yield running


def test_the_guest_runs_debians_build(system, stock):
    assert f"Debian {stock.versions['kernel']}" in system.shell("DEBIAN", "uname -v")


def test_cpsim_says_that_it_marks_nothing_volatile(brought_up):
    assert "DEBIAN: this kernel marks nothing volatile. It gives unused" in brought_up.stdout
    assert "virtio balloon" not in brought_up.stdout


def test_freed_pages_become_unused_and_file_cache_stays_stable(system):
    def census():
        return system.user("DEBIAN", census=True)["census"]

    def unused(census):
        return census["unused_resident"] + census["unused_zero"]

    system.shell("DEBIAN", "cat /bin/bash >/dev/null; dd if=/dev/zero of=/tmp/fill bs=1M count=32")
    before = census()
    system.shell("DEBIAN", "rm /tmp/fill")
    # The kernel keeps some freed pages on per-CPU lists, still stable.
    eventually(lambda: unused(census()) >= unused(before) + 4096)
    assert census()["volatile_resident"] == census()["potentially_volatile"] == 0


def test_it_takes_shrink_messages(system):
    assert system.command("SMSG DEBIAN CMM SHRINK 5000", user="VMRMSVM").rc == 0
    eventually(lambda: system.shell("DEBIAN", "cat /proc/sys/vm/cmm_pages") == "5000\n")
    assert system.user("DEBIAN")["counters"]["diag10_pages"] >= 5000


def test_it_reports_free_pages(system):
    def freed():
        return system.user("DEBIAN")["counters"]["reported_frames_freed"]

    system.shell("DEBIAN", "dd if=/dev/zero of=/tmp/fill bs=1M count=32")
    before = freed()
    system.shell("DEBIAN", "rm /tmp/fill")
    eventually(lambda: freed() >= before + 4096)


def test_its_virtio_balloon_moves_and_sends_statistics_without_refaults(system):
    assert system.command("SET BALLOON DEBIAN 32M").rc == 0
    eventually(lambda: system.user("DEBIAN")["balloon"]["actual_pages"] == 8192)
    eventually(lambda: system.user("DEBIAN")["stats"])
    stats = system.user("DEBIAN")["stats"]
    assert 0 < stats["free_pages"] < stats["total_pages"]
    assert stats["refaults"] is None
