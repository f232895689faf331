import pytest

from cpsim.system import stop
from tests.support import REPOSITORY

NAME = "watched"


@pytest.fixture
def up(cpsim):
    """`up(*options)` starts the demo, modelled unless they say otherwise, and gives its name."""

    def start(*options, file="configs/demo.toml"):
        done = cpsim("up", REPOSITORY / file, "--system", NAME, "--engine=model", *options)
        assert done.returncode == 0, done.stderr
        return NAME

    yield start
    stop(NAME)
