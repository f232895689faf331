"""The dashboard's view of the experiment that `cpsim up` started."""

import pytest

from cpsim.system import attach
from cpsim.top.load import Load


def test_times_may_be_dilated_past_the_limits_of_their_keys(up):
    name = up("--set=servers.count=1", "--set=run.dilation=60", "--set=disks.io_time=20ms")
    with attach(name) as system:
        assert Load(system).experiment.disks.io_time == pytest.approx(1.2)
