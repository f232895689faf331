"""When the guarded policy takes a guest's load to have gone."""

import pytest

from vmrm.guarded.footprint import Footprint
from vmrm.guarded.strain import Strain

# A second's processor time and refaults.
BUSY, TRICKLE, SATISFIED, IDLE = (0.3, 600), (0.02, 100), (0.3, 0), (0.0, 0)


def user(cpu_s, refaults):
    stats = dict.fromkeys(["age_s", "swap_in", "swap_out", "oom_kills"], 0)
    counters = {"mdc_hits": 0, "mdc_misses": 0}
    return {"cpu_s": cpu_s, "counters": counters, "stats": {**stats, "refaults": refaults}}


@pytest.mark.parametrize(
    ("seconds", "stake"),
    [
        pytest.param([TRICKLE] * 3, 600, id="a stalled disk"),
        pytest.param([TRICKLE, TRICKLE, BUSY, TRICKLE, TRICKLE], 600, id="two stalls"),
        pytest.param([TRICKLE] * 4, 100, id="a lighter load"),
        pytest.param([SATISFIED] * 10, 600, id="enough memory"),
        pytest.param([IDLE], 0, id="no load"),
    ],
)
def test_the_stake_of_a_busy_guest_after(seconds, stake):
    strain, before = Strain(), user(0.0, 0)
    for now_s, (cpu_s, refaults) in enumerate([BUSY, BUSY, *seconds]):
        now = user(before["cpu_s"] + cpu_s, before["stats"]["refaults"] + refaults)
        strain.follow(before, now, now_s, 1.0, Footprint(), miss_share=1.0)
        before = now
    assert strain.stake_per_s == stake
