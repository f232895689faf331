from pathlib import Path

import pytest

from tests.support import load_system, tool


@pytest.fixture
def odd_host(tmp_path, monkeypatch):
    """Systems that start from now on run on the host that odd_host.c describes."""
    source, library = Path(__file__).with_name("odd_host.c"), tmp_path / "odd_host.so"
    tool("gcc", "-shared", "-fPIC", "-o", library, source)
    monkeypatch.setenv("LD_PRELOAD", str(library))


@pytest.fixture
def site(boot, tmp_path):
    """`site(directory, KEY=VALUE...)` boots the guests of a user directory."""

    def start(directory, *overrides, **options):
        path = tmp_path / "user.direct"
        path.write_text(directory)
        overrides += "system.disk_delay=false", f"directory.minidisk_folder={tmp_path}/minidisks"
        return boot(load_system(path, None, overrides)[0], **options)

    return start
