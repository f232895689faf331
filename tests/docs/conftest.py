import shutil

import pytest

from tests.support import REPOSITORY

# What stands in for the files that the manual says are the reader's own.
READERS_FILES = {
    "mine.toml": "configs/regress.toml",
    "debian.toml": "configs/regress.toml",
    "user.direct": "configs/site/user.direct",
    "my.policy": "vmrm/mom/shipped/10-balloon.policy",
}


def furnished(folder):
    for name in ("configs", "tests/baselines", "vmrm/mom/shipped"):
        shutil.copytree(REPOSITORY / name, folder / name)
    for name, stand_in in READERS_FILES.items():
        shutil.copy(REPOSITORY / stand_in, folder / name)
    return folder


@pytest.fixture
def folder(tmp_path):
    """Like the top of a checkout, with the reader's own files in it."""
    return furnished(tmp_path)


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """The same, for tests that write nothing."""
    return furnished(tmp_path_factory.mktemp("reader"))
