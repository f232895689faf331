"""Which paged-out pages the guarded policy adds to its budget. Sizes are in pages."""

import pytest

from vmrm.guarded.cold import ColdMemory
from vmrm.guarded.footprint import Footprint


def user(resident=6000, dasd=4000, read_back=0):
    tiers = {"resident_pages": resident, "shared_pages": 0, "xstor_pages": 0, "dasd_pages": dasd}
    return {**tiers, "counters": {"dasd_in": read_back}}


def footprint(used=10_000, firm=5000):
    result = Footprint()
    result.used_pages, result.firm_pages = used, firm
    return result


@pytest.mark.parametrize(
    ("now", "uses", "expected"),
    [
        pytest.param(user(), footprint(), 4000, id="all stay out"),
        pytest.param(user(read_back=200), footprint(), 3000, id="some come back"),
        pytest.param(user(read_back=2000), footprint(), 0, id="all come back"),
        pytest.param(user(), footprint(used=7000), 1000, id="most were freed"),
        pytest.param(user(), footprint(firm=1500), 1500, id="most are clean cache"),
        pytest.param(user(dasd=0), footprint(), 0, id="never touched"),
        pytest.param(user(), footprint(used=None), 0, id="no statistics"),
    ],
)
def test_what_counts_as_cold(now, uses, expected):
    cold = ColdMemory()
    cold.follow(user(), now, 2.0, uses)
    assert cold.pages == expected


def test_one_quiet_interval_does_not_make_pages_cold():
    cold, after_reading, counts = ColdMemory(), user(read_back=1000), []
    cold.follow(user(), after_reading, 1.0, footprint())
    for _ in range(30):
        cold.follow(after_reading, after_reading, 1.0, footprint())
        counts.append(cold.pages)
    assert (counts[0], counts[-1]) == (0, 4000)
