import pytest


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of the test's own, with no ready-made products."""
    for name in ("QEMU", "KERNEL", "FIRMWARE", "ROOT_IMAGE", "BINARIES", "HOST_PROGRAMS"):
        monkeypatch.delenv(f"CPSIM_{name}", raising=False)
    monkeypatch.setenv("CPSIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
