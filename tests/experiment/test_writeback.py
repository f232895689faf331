"""When a real guest writes back the file of the `dirty` workload."""

import pytest

from cpsim.config.loading import load_experiment
from tests.support import REPOSITORY, run_one

pytestmark = pytest.mark.guests

DIRTY = REPOSITORY / "configs/comparisons/dirty.toml"
# Linux looks for expired files every 5 s, which the measured time has to exceed.
AMPLE = "servers.count=1 run.mode=none run.settle=0 run.measure=8s system.disk_delay=false"


@pytest.mark.parametrize(("expiry", "is_written"), [("1s", True), ("1h", False)])
def test_a_file_within_the_limit_is_written_only_for_its_age(expiry, is_written):
    experiment = load_experiment(DIRTY, [*AMPLE.split(), f"workload.dirty_expiry={expiry}"])
    run = run_one(experiment, "live", None, lambda text: None)
    assert run["problems"] == []
    assert (run["disk_writes"] > 0) == is_written
