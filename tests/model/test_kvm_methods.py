"""The virtio balloon, free page reporting and page merging, with modelled guests."""

from dataclasses import replace
from pathlib import Path

import pytest

from cpbase.units import PAGES_PER_MIB as MIB
from cpsim.config.loading import load_experiment
from cpsim.experiment.model import ModelTestbed
from tests.support import spec_of

DEMO = Path(__file__).parents[2] / "configs/demo.toml"
AMPLE = "system.storage=2G servers.count=1 workload.connections=1 workload.think_sd=0"
BUFFER = "workload.kind=memknobs workload.size=128M workload.min_size=128M workload.think=10ms"
MERGE = "SET KSM RUN 1 PAGES 20000 SLEEP 100"
# A 256M guest's constants in docs/model.md.
BOOTED_PAGES, PROGRAM_PAGES, ZERO_PAGES, WRITTEN_PAGES = 380 + 3900 + 1024, 1664, 900, 230
BUFFER_PAGES = 64


class Driver:
    """A primed system without VMRM, whose clock runs only in `wait`."""

    def __init__(self, boot, settings):
        experiment = load_experiment(DEMO, f"{AMPLE} {settings}".split())
        self.system = boot(replace(spec_of(experiment, "model"), vmrm=None))
        self.bench = ModelTestbed(experiment, self.system)
        with self.bench.clients("prime"):
            self.wait(30)

    def wait(self, seconds, *commands):
        assert [self.system.command(text).rc for text in commands] == [0] * len(commands)
        self.sample = self.system.sample(at_s=self.system.sample()["time_s"] + seconds)
        return self.system.user("LINUX01", census=True)

    def load(self):
        return self.bench.clients("load")


@pytest.fixture
def drive(boot):
    return lambda *settings: Driver(boot, " ".join(settings))


def test_the_balloon_takes_the_cache_and_the_statistics_show_the_refaults(drive):
    guest = drive("run.mode=balloon workload.think=10ms")
    before = guest.wait(0)
    assert before["stats"]["cache_pages"] == 206.5 * MIB
    assert before["stats"]["refaults"] == 0
    after = guest.wait(5, "SET BALLOON LINUX01 160M")
    assert after["balloon"] == {"target_pages": 160 * MIB, "actual_pages": 160 * MIB}
    assert after["counters"]["ballooned_pages"] == after["census"]["released"] == 160 * MIB
    freed = before["resident_pages"] - after["resident_pages"]
    assert after["counters"]["balloon_frames_freed"] == freed < 160 * MIB
    with guest.load():
        guest.wait(10)
    loaded = guest.wait(3)
    reads = loaded["counters"]["disk_reads"] - after["counters"]["disk_reads"]
    assert loaded["stats"]["refaults"] == reads * MIB > 0
    emptied = guest.wait(3, "SET BALLOON LINUX01 0M")
    assert emptied["balloon"]["actual_pages"] == emptied["census"]["released"] == 0
    assert emptied["stats"]["free_pages"] >= 160 * MIB


def test_a_balloon_pushes_anonymous_memory_to_swap(drive):
    guest = drive("run.mode=balloon", BUFFER)
    user = guest.wait(20, "SET BALLOON LINUX01 160M")
    assert user["balloon"]["actual_pages"] == 160 * MIB
    # 96 MiB are left, of which 24.5 are the kernel, the program and the free reserve.
    assert user["stats"]["swap_out"] == pytest.approx((128 - 71.5) * MIB, abs=MIB)
    assert user["stats"]["swap_out"] == user["counters"]["guest_swap_out"]
    with guest.load():
        stats = guest.wait(10)["stats"]
    assert stats["swap_in"] == 8 * stats["major_faults"] > 0


def test_the_balloon_gives_way_before_the_program_is_killed(drive):
    guest = drive("run.mode=balloon workload.kind=cycle workload.size=128M servers.swap=0")
    assert guest.wait(5, "SET BALLOON LINUX01 200M")["balloon"]["actual_pages"] == 200 * MIB
    with guest.load() as clients:
        user = guest.wait(10)
        tally = clients.take()["LINUX01"]
    assert (tally.transactions, tally.errors, user["stats"]["oom_kills"]) == (128, 0, 0)
    assert user["balloon"]["target_pages"] == 200 * MIB
    assert user["balloon"]["actual_pages"] == pytest.approx((256 - 24 - 128) * MIB, abs=2 * MIB)


def test_a_guest_without_the_device_has_no_statistics(drive):
    user = drive("run.mode=cmm1").wait(5)
    assert user["balloon"] is user["stats"] is None


def test_freed_memory_is_reported_two_seconds_later(drive):
    guest = drive("run.mode=fpr workload.kind=cycle workload.size=128M workload.duty_spread=0")
    idle = guest.wait(0)["resident_pages"]
    with guest.load():
        # It is checked and freed just after half of the period of 60 s.
        held = [guest.wait(seconds)["resident_pages"] - idle for seconds in (29, 3, 0.2)]
    assert held == pytest.approx([128 * MIB, 128 * MIB, 0], abs=MIB)


def test_the_cache_is_never_reported(drive):
    guest = drive("run.mode=fpr")
    with guest.load():
        user = guest.wait(60)
    assert user["counters"]["reported_frames_freed"] == 0
    assert user["resident_pages"] > 200 * MIB


def merged_mib(driver):
    driver.wait(10, MERGE)
    assert driver.sample["ksm"]["full_scans"] > 2
    return driver.sample["ksm"]["pages_sharing"] / MIB


def test_the_same_files_kernel_programs_and_zeros_are_merged(drive):
    three = drive("run.mode=none servers.count=3 workload.files=50")
    free = three.sample["storage"]["free_frames"]
    saved = merged_mib(three) * MIB
    cached = 50 * MIB + PROGRAM_PAGES
    in_use = WRITTEN_PAGES + BUFFER_PAGES + cached // 64  # The last are descriptors.
    alike = cached + BOOTED_PAGES - in_use
    assert saved == pytest.approx(2 * alike + ZERO_PAGES, abs=5)
    assert three.sample["storage"]["free_frames"] - free == saved


def test_only_the_alike_part_of_a_buffer_is_merged(drive):
    pair = f"run.mode=none servers.count=2 {BUFFER}"
    private, alike = (merged_mib(drive(pair, f"workload.alike={n}")) for n in (0, 0.25))
    assert alike - private == 32


def test_a_store_copies_a_merged_page(drive):
    # The cache is too small for the files, so each miss stores over a merged page.
    pair = drive("run.mode=none servers.count=2 servers.storage=64M workload.files=50")
    before = merged_mib(pair)
    pair.wait(0, "SET KSM RUN 0")
    with pair.load():
        pair.wait(600)
    after = pair.sample["ksm"]["pages_sharing"] / MIB
    assert before - after > 20
    assert pair.sample["counters"]["cow_breaks"] >= (before - after) * MIB
    storage, mdc = pair.sample["storage"], pair.sample["mdc"]["storage_pages"]
    held = sum(user["resident_pages"] for user in pair.sample["users"])
    shared = pair.sample["ksm"]["frames"]
    assert held + shared + mdc + storage["free_frames"] == storage["frames"]


def test_ballooning_merged_pages_frees_no_frames(drive):
    pair = drive("run.mode=balloon servers.count=2")
    merged_mib(pair)
    counters = pair.wait(5, "SET KSM RUN 0", "SET BALLOON LINUX01 100M")["counters"]
    assert counters["ballooned_pages"] == 100 * MIB
    assert counters["balloon_frames_freed"] == 0
