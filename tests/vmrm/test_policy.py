"""VMRM's policy in a closed loop."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.vmrm.toy_cp import MIB, ToyCp
from vmrm.balloon import last_shrink_pages
from vmrm.classic.policy import FairSharePolicy
from vmrm.classic.shares import fair_level


class Loop:
    def __init__(self, cp=None, floor=64, manages=lambda userid: True):
        self.cp = cp or ToyCp()
        self.policy = FairSharePolicy(self.cp.sample(), manages, floor * MIB, lambda _: "cmm1", 0)

    def decide(self):
        self.cp.advance(30)
        self.last = self.policy.decide(self.cp.sample())
        return self.last.messages

    def run(self, intervals):
        sent = []
        for _ in range(intervals):
            for message in self.decide():
                self.cp.smsg(message.userid, f"CMM SHRINK {message.target_pages}")
                self.policy.delivered(message)
                sent.append(message)
        return sent


@pytest.fixture
def shrunk():
    loop = Loop()
    loop.run(5)
    assert loop.cp.sizes_mib() == {64}
    return loop


@pytest.mark.parametrize(
    ("demands", "budget", "level"),
    [([100, 100], 120, 60), ([10, 100, 100], 130, 60), ([50, 70], 120, None), ([], 0, None)],
)
def test_small_guests_leave_their_share_to_the_others(demands, budget, level):
    assert fair_level(demands, budget) == level


def test_one_interval_ends_the_shortage_and_leaves_room_for_the_cache():
    loop = Loop(ToyCp(storage=6144, xstor=2048, guests=32, size=1024, files=1200))
    assert len(loop.run(1)) == 32
    # 90% of 8192 MiB, less a third of it for the cache, over 32 guests.
    assert loop.cp.sizes_mib() == {145}
    assert "shortage" in loop.last.reason and "145 MiB" in loop.last.reason
    assert loop.run(50) == []
    assert not loop.last.shortage
    assert loop.cp.cache == loop.cp.files


def test_ample_storage_needs_no_message():
    assert Loop(ToyCp(storage=4096)).run(20) == []


def test_a_floor_of_zero_lets_guests_go_lower():
    loop = Loop(ToyCp(guests=10), floor=0)
    loop.run(3)
    assert max(loop.cp.sizes_mib()) < 64


def test_no_room_is_kept_for_a_cache_that_is_off():
    loop = Loop()
    loop.cp.mdc_on = False
    loop.run(1)
    assert loop.cp.sizes_mib() == {72}


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    storage=st.integers(128, 4096),
    xstor=st.integers(0, 1024),
    guests=st.integers(1, 12),
    size=st.integers(64, 1024),
    files=st.integers(10, 1500),
)
def test_a_steady_load_settles_and_respects_the_floor(storage, xstor, guests, size, files):
    loop = Loop(ToyCp(storage, xstor, guests, size, files))
    assert all(message.size_pages >= 64 * MIB for message in loop.run(20))
    assert loop.run(40) == []
    assert all(guest.reversals <= 1 for guest in loop.last.guests)


def test_guests_become_whole_when_the_load_ends(shrunk):
    shrunk.cp.loaded = False
    assert shrunk.run(1) == [] and shrunk.last.growth_pending
    assert {(m.action, m.target_pages, m.reversals) for m in shrunk.run(1)} == {("grow", 0, 1)}


def test_guests_become_whole_when_storage_is_raised(shrunk):
    shrunk.cp.frames = 2048 * MIB
    shrunk.run(3)
    assert shrunk.cp.sizes_mib() == {256}


def test_guests_grow_when_others_log_off(shrunk):
    for userid in ("LINUX04", "LINUX05", "LINUX06"):
        shrunk.cp.users[userid]["logged_on"] = False
    shrunk.run(3)
    assert min(shrunk.cp.sizes_mib()) > 100
    assert shrunk.run(20) == []


def test_growth_that_brings_the_shortage_back_is_tried_ever_less_often(shrunk):
    growth_times = []
    for interval in range(70):
        # A load that pauses whenever it is ballooned, which is the worst case for the policy.
        shrunk.cp.loaded = shrunk.cp.sizes_mib() == {256}
        if any(message.action == "grow" for message in shrunk.run(1)):
            growth_times.append(interval)
    assert [b - a for a, b in itertools.pairwise(growth_times)] == [5, 9, 17, 33]


def test_a_reset_guest_is_told_again_once_it_listens(shrunk):
    shrunk.cp.reset("LINUX02")
    shrunk.cp.users["LINUX02"]["smsg"] = "off"
    shrunk.cp.frames += 200 * MIB  # so that its growth alone is no shortage
    assert shrunk.run(1) == []
    shrunk.cp.users["LINUX02"]["smsg"] = "iucv"
    assert [(m.userid, m.action) for m in shrunk.run(1)] == [("LINUX02", "resend")]
    assert shrunk.cp.sizes_mib() == {64}


def test_an_undelivered_message_is_sent_again():
    loop = Loop()
    first = loop.decide()
    assert first
    assert [(m.action, m.target_pages) for m in loop.decide()] == [
        ("resend", m.target_pages) for m in first
    ]


def test_an_operators_shrink_stands_until_a_shortage_needs_more():
    loop = Loop(ToyCp(storage=4096))
    loop.cp.smsg("LINUX01", "CMM SHRINK 20000")
    assert loop.run(10) == []
    assert (loop.last.guests[0].target_pages, loop.last.guests[0].set_by_operator) == (20000, True)
    loop.cp.frames = 480 * MIB
    first = loop.run(1)[0]
    assert (first.userid, first.action, first.set_by_operator) == ("LINUX01", "shrink", False)


def test_a_message_from_another_sender_changes_nothing(shrunk):
    shrunk.cp.smsg("LINUX01", "CMM SHRINK 0", sender="MAINT")
    assert shrunk.run(5) == []
    assert shrunk.last.guests[0].size_pages == 64 * MIB


def test_a_restarted_vmrm_keeps_the_balloons_and_later_releases_them(shrunk):
    restarted = Loop(shrunk.cp)
    assert restarted.run(5) == []
    restarted.cp.loaded = False
    restarted.run(2)
    assert restarted.cp.sizes_mib() == {256}


def test_a_lagging_balloon_is_shown_but_not_acted_on(shrunk):
    shrunk.cp.users["LINUX01"]["census"] = {"released": 1000}
    assert shrunk.run(5) == []
    assert [(g.target_pages, g.actual_pages) for g in shrunk.last.guests[:2]] == [
        (192 * MIB, 1000),
        (192 * MIB, None),
    ]


def test_a_guest_without_rates_is_not_taken_for_idle(shrunk):
    shrunk.cp.loaded = False
    for _ in range(5):
        shrunk.cp.reset("LINUX01")
        assert {message.action for message in shrunk.run(1)} == {"resend"}


def test_other_guests_get_no_message_but_use_up_the_budget():
    loop = Loop(ToyCp(storage=960, xstor=0), floor=0, manages=lambda userid: userid != "LINUX01")
    assert "LINUX01" not in {message.userid for message in loop.run(1)}
    # 90% of 960 MiB, less 320 for the cache and the 230 that LINUX01 holds, over five guests.
    assert loop.cp.size("LINUX02") // MIB == 62


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        ("CMM SHRINK 20000", 20000),
        ("CMM  SHRINK\t0x10  ", 16),
        ("CMM SHRINK 010", 8),
        ("CMM SHRINK 0", 0),
        ("CMM SHRINK 999999999", 65536),
        ("CMM SHRINK 10 PAGES", None),
        ("CMM RELEASE 10", None),
    ],
)
def test_messages_are_read_as_the_guest_reads_them(text, pages):
    user = {"storage_pages": 65536, "last_smsg": {"sender": "VMRMSVM", "text": text}}
    assert last_shrink_pages(user) == pages
