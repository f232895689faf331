"""Names that other programs may import from where they are no longer defined."""

import importlib

import pytest

NAMES = {
    "cpsim.build.job": "PROJECT",
    "cpsim.build.products": "Builder",
    "cpsim.build.rust": "cached ensure",
    "cpsim.config.experiment": "Servers Vmrm Workload",
    "cpsim.experiment.bench": "Bench Clients Engine Json Progress Tally",
    "cpsim.system.checks": "host_memory_limit",
    "cpsim.system.running": "Progress",
    "vmrm.policy": "Action Decision GuestDecision",
}


@pytest.mark.parametrize("module", NAMES)
def test_they_still_import(module):
    assert set(NAMES[module].split()) - set(dir(importlib.import_module(module))) == set()
