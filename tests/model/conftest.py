import os
from functools import cache
from pathlib import Path

import pytest

from cpsim.config.loading import load_experiment
from tests.support import run_one

STUDY = Path(__file__).parents[2] / "configs/ibm-apache.toml"


@pytest.fixture(scope="session")
def study():
    """`study(mode, "KEY=VALUE ...")` is a run of the study with those changes, made only once."""

    @cache
    def run(mode, *changes):
        overrides = [f"run.mode={mode}", *" ".join(changes).split()]
        return run_one(load_experiment(STUDY, overrides), "model", None, lambda text: None)

    return run


@pytest.fixture(scope="session")
def model(study):
    """The same with cpsim's own guests and VMRM, and a CP that keeps nothing for itself."""
    plain = "model.linux=cpsim model.clients=0 vmrm.overask=0"
    plain += " system.cp_storage=false system.mdc_arbiter=false"
    return lambda mode, *changes: study(mode, plain, *changes)


@pytest.fixture
def no_live_products(tmp_path):
    """An environment in which any use of QEMU, the kernel or the root image is refused."""
    missing = ("CPSIM_QEMU", "CPSIM_KERNEL", "CPSIM_ROOT_IMAGE", "CPSIM_FIRMWARE")
    return os.environ | dict.fromkeys(missing, str(tmp_path / "missing"))
