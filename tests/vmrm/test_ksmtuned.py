"""ksmtuned's rules, on cases worked from its script."""

import pytest

from vmrm.ksm.conf import KsmtunedConf
from vmrm.ksm.tuning import Ksmtuned

GIB = 1 << 18


def sample(time_s, free, resident, shared=0.0, cache=0.0, total=8):
    return {
        "time_s": time_s,
        "storage": {"frames": int(total * GIB), "free_frames": int(free * GIB)},
        "mdc": {"storage_pages": int(cache * GIB)},
        "users": [{"resident_pages": int(resident * GIB), "shared_pages": int(shared * GIB)}],
        "ksm": {"run": 0, "pages_to_scan": 100, "sleep_millisecs": 20},
    }


def test_it_boosts_to_the_limit_then_decays_then_stops():
    tuner = Ksmtuned(KsmtunedConf(), interval_s=60)
    short = [tuner.tune(sample(60 * n, free=1, resident=7)) for n in range(5)]
    assert [(d.run, d.pages_to_scan) for d in short] == [
        (1, n) for n in (300, 600, 900, 1200, 1250)
    ]
    assert not tuner.tune(sample(241, free=1, resident=7)).changed
    merged = tuner.tune(sample(300, free=3, resident=4, shared=3))
    assert (merged.run, merged.pages_to_scan) == (1, 1200) and "decay" in merged.reason
    assert tuner.tune(sample(360, free=0, cache=4, resident=4)).run == 0


@pytest.mark.parametrize(
    ("total", "scale", "sleep"), [(8, 1, 20), (64, 1, 10), (0.5, 1, 320), (0.5, 50, 6), (8, 999, 1)]
)
def test_a_small_host_sleeps_longer(total, scale, sleep):
    tuner = Ksmtuned(KsmtunedConf(), 60, scale)
    assert tuner.tune(sample(0, free=0, resident=total, total=total)).sleep_millisecs == sleep


def test_the_constant_is_the_least_threshold():
    conf = KsmtunedConf(threshold_percent=0, threshold_kib=5 << 20, boost=0)
    decision = Ksmtuned(conf, 60).tune(sample(0, free=4, resident=4))
    assert (decision.run, decision.pages_to_scan) == (1, 64)
