"""Real guests give memory back through QEMU's virtio balloon."""

from pathlib import Path

import pytest

from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.spec import BalloonSpec
from tests.support import eventually, linux, pages_held, small_system

pytestmark = pytest.mark.guests

REPORTS, BALLOONS = "REPORTS", "BALLOONS"
GUEST_MIB = 192
FILL_MIB = 64
# Less than the fill: Linux keeps some pages on per-CPU lists, and reports only whole blocks.
RETURNED_MIB = 40


@pytest.fixture(scope="module")
def system(boot_shared):
    shape = {"mib": GUEST_MIB, "parameters": ("cmma=off",), "cpus": 2}
    reports = linux(REPORTS, balloon=BalloonSpec(free_page_reporting=True), **shape)
    balloons = linux(BALLOONS, balloon=BalloonSpec(), **shape)
    return boot_shared(small_system(reports, balloons, storage_bytes=512 * MIB))


def host_mib(system, userid):
    """What the host's kernel says that the guest's storage costs, whatever CP believes."""
    return Path(f"/proc/{system.user(userid)['pid']}/fd/3").stat().st_blocks * 512 / MIB


def fill(system, userid, mib=FILL_MIB):
    system.shell(
        userid,
        "mkdir -p /run/fill; mount -t tmpfs -o size=1G none /run/fill &&"
        f"dd if=/dev/zero of=/run/fill/data bs=1M count={mib}",
    )


def free(system, userid):
    system.shell(userid, "umount /run/fill")


def set_balloon(system, mib, userid=BALLOONS):
    assert system.command(f"SET BALLOON {userid} {mib}M").rc == 0
    pages = mib * PAGES_PER_MIB
    reached = {"target_pages": pages, "actual_pages": pages}
    eventually(lambda: system.user(userid)["balloon"] == reached)


def test_the_host_gets_back_what_a_reporting_guest_frees(system):
    for userid in (BALLOONS, REPORTS):
        fill(system, userid)
    full = {userid: host_mib(system, userid) for userid in (BALLOONS, REPORTS)}
    before = system.user(REPORTS)["counters"]
    for userid in (BALLOONS, REPORTS):
        free(system, userid)

    eventually(lambda: host_mib(system, REPORTS) < full[REPORTS] - RETURNED_MIB)

    def freed():
        counters = system.user(REPORTS)["counters"]
        return counters["reported_frames_freed"] - before["reported_frames_freed"]

    eventually(lambda: freed() > RETURNED_MIB * PAGES_PER_MIB)
    assert host_mib(system, BALLOONS) >= full[BALLOONS]
    assert system.user(BALLOONS)["counters"]["reported_pages"] == 0


def test_reported_pages_that_were_paged_out_are_dropped_unread(system):
    fill(system, REPORTS)

    def paged_out():
        system.command(f"CPSIM STEAL {REPORTS} 0-END DASD")
        return system.user(REPORTS)["dasd_pages"] > FILL_MIB * PAGES_PER_MIB

    eventually(paged_out)
    before = system.user(REPORTS)
    free(system, REPORTS)

    returned = RETURNED_MIB * PAGES_PER_MIB
    eventually(lambda: pages_held(system.user(REPORTS)) < pages_held(before) - returned)
    assert system.user(REPORTS)["counters"]["dasd_in"] - before["counters"]["dasd_in"] < returned


def test_the_balloon_takes_frames_from_the_guest_and_gives_the_pages_back(system):
    fill(system, BALLOONS, 128)
    free(system, BALLOONS)
    full, before = host_mib(system, BALLOONS), system.user(BALLOONS)["counters"]

    set_balloon(system, 112)

    user = system.user(BALLOONS, census=True)
    grown = {name: count - before[name] for name, count in user["counters"].items()}
    assert grown["ballooned_pages"] >= user["census"]["released"] == 112 * PAGES_PER_MIB
    assert RETURNED_MIB * PAGES_PER_MIB < grown["balloon_frames_freed"] <= grown["ballooned_pages"]
    assert grown["diag10_pages"] == 0
    assert host_mib(system, BALLOONS) < full - RETURNED_MIB
    assert "TARGET=112M ACTUAL=112M SIZE=80M" in system.command("QUERY BALLOON").text

    set_balloon(system, 0)

    assert system.user(BALLOONS, census=True)["census"]["released"] == 0


def test_the_balloon_gives_way_before_a_process_is_killed(system):
    set_balloon(system, 120)

    fill(system, BALLOONS)

    balloon = system.user(BALLOONS)["balloon"]
    assert balloon["actual_pages"] < balloon["target_pages"] == 120 * PAGES_PER_MIB
    assert system.shell(BALLOONS, "grep oom_kill /proc/vmstat") == "oom_kill 0\n"
    free(system, BALLOONS)
    set_balloon(system, 120)
    set_balloon(system, 0)


def test_the_statistics_are_the_guests_own(system):
    def counts():
        lines = system.shell(BALLOONS, "cat /proc/vmstat /proc/meminfo").splitlines()
        return {name: int(count) for name, count, *_ in map(str.split, lines)}

    def refaults(counts):
        return counts["workingset_refault_file"] + counts["workingset_refault_anon"]

    # What the balloon pushes out of the page cache is then read again.
    read = "find /usr/lib -type f -size +200k | xargs cat >/dev/null"
    system.shell(BALLOONS, read)
    set_balloon(system, 128)
    set_balloon(system, 0)
    system.shell(BALLOONS, read)
    before = counts()

    eventually(lambda: system.user(BALLOONS)["stats"]["minor_faults"] >= before["pgfault"])

    stats, after = system.user(BALLOONS)["stats"], counts()
    assert 0 < refaults(before) <= stats["refaults"] <= refaults(after)
    assert before["pgmajfault"] <= stats["major_faults"] <= after["pgmajfault"]
    assert stats["total_pages"] * 4 == after["MemTotal:"]
    assert (stats["swap_in"], stats["swap_out"], stats["oom_kills"]) == (0, 0, 0)

    # Sizes move both ways, and the statistics are older than the guest's answer.
    def sizes_agree():
        stats, now = system.user(BALLOONS)["stats"], counts()
        sizes = stats["cache_pages"], stats["free_pages"], stats["available_pages"]
        own = now["nr_file_pages"], now["nr_free_pages"], now["MemAvailable:"] / 4
        return sizes == pytest.approx(own, abs=4 * PAGES_PER_MIB)

    eventually(sizes_agree)


def test_a_new_kernel_starts_with_an_empty_balloon_that_works(system):
    set_balloon(system, 64)
    resets = system.user(BALLOONS)["resets"]

    assert system.command(f"FOR {BALLOONS} CMD IPL").rc == 0

    eventually(lambda: system.user(BALLOONS)["resets"] > resets)
    system.wait_ready(BALLOONS)
    user = system.user(BALLOONS, census=True)
    assert user["balloon"] == {"target_pages": 0, "actual_pages": 0}
    assert user["census"]["released"] == 0
    set_balloon(system, 16)


def test_a_target_beyond_the_guests_storage_is_refused(system):
    response = system.command(f"SET BALLOON {REPORTS} 1G")

    assert response.text.strip() == f"HCPSIM9002E Size must be from 0M to {GUEST_MIB}M"
    assert system.user(REPORTS)["balloon"]["target_pages"] == 0


def test_a_copy_of_a_saved_system_has_a_balloon_of_its_own(boot):
    shape = {"balloon": BalloonSpec(), "commands": ("SET BALLOON * 8M",)}
    system = boot(small_system(linux("FIRST", **shape), linux("COPY", **shape), saved_systems=True))
    at_logon = {"target_pages": 8 * PAGES_PER_MIB, "actual_pages": 8 * PAGES_PER_MIB}
    assert "Linux version" not in system.logs.console("COPY").read_text()

    eventually(lambda: system.user("COPY")["balloon"] == at_logon)
    set_balloon(system, 32, "COPY")

    assert system.user("FIRST")["balloon"] == at_logon
    eventually(lambda: (stats := system.user("COPY")["stats"]) and stats["age_s"] < 1)
