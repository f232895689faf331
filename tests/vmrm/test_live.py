"""A MOM policy and a cap on a real guest."""

import json

import pytest

from cpbase.units import MIB, PAGES_PER_MIB
from cpsim.spec import BalloonSpec
from tests.support import eventually, linux, small_system
from vmrm.settings import ManagedGuests, VmrmSpec

pytestmark = pytest.mark.guests
POLICY = '(with Guests g (if (> g.mem_unused 0) (g.Control "balloon_target" (* 96 1024)) nil))'


@pytest.fixture(scope="module")
def system(boot_shared, tmp_path_factory):
    policy = tmp_path_factory.mktemp("mom") / "my.policy"
    policy.write_text(POLICY)
    guests = (ManagedGuests("*", "mom", "virtio"),)
    vmrm = VmrmSpec(interval_s=0.5, guests=guests, policy_paths=(str(policy),))
    guest = linux(balloon=BalloonSpec())
    return boot_shared(small_system(guest, storage_bytes=256 * MIB, vmrm=vmrm))


def test_a_policy_reads_the_guests_statistics_and_moves_its_balloon(system):
    eventually(lambda: system.user("LINUX01")["balloon"]["actual_pages"] == 32 * PAGES_PER_MIB)
    decisions = map(json.loads, system.logs.decisions.read_text().split("\n")[:-1])
    assert [decision["error"] for decision in decisions if decision["error"]] == []


def test_a_cap_takes_frames_although_storage_is_ample_and_loses_nothing(system):
    system.shell("LINUX01", "dd if=/dev/urandom of=/tmp/data bs=1M count=20")
    checksum = system.shell("LINUX01", "md5sum /tmp/data")
    assert system.user("LINUX01")["resident_pages"] > 32 * PAGES_PER_MIB
    assert "Size must be from 16M" in system.command("SET CAP LINUX01 1M").text
    assert system.command("SET CAP LINUX01 20M").rc == 0
    eventually(lambda: system.user("LINUX01")["resident_pages"] <= 20 * PAGES_PER_MIB)
    assert system.command("QUERY CAP").text.startswith("LINUX01  CAP=20M")
    assert system.shell("LINUX01", "md5sum /tmp/data") == checksum
    assert system.command("SET CAP LINUX01 OFF").rc == 0
    assert system.user("LINUX01")["cap_pages"] is None
