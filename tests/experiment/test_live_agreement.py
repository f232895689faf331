"""On real guests too, a trusted run gives the rate at which its system stays."""

import pytest

from tests.support import REPOSITORY, agreement

pytestmark = [pytest.mark.guests, pytest.mark.long]


@pytest.mark.parametrize(
    ("file", "overrides"),
    [
        ("regress.toml", ["run.mode=none", "disks.paging_volumes=4", "servers.count=5"]),
        ("classroom.toml", ["run.mode=cmm1", "system.storage=288M"]),
        ("comparisons/memknobs.toml", ["run.mode=cmma", "workload.min_size=80M"]),
    ],
)
def test_a_run_agrees_with_one_five_times_as_long(file, overrides):
    ratio = agreement(REPOSITORY / "configs" / file, 24, 5, *overrides, engine="live")
    assert ratio == pytest.approx(1, abs=0.1)
