"""KVM is used only where it can be, and TCG never takes its place."""

import pytest

from cpsim.project import EXAMPLES

DEMO = EXAMPLES / "demo-kvm.toml"


@pytest.mark.parametrize(
    "words",
    [("run", DEMO), ("up", DEMO), ("conformance", "--accelerator", "kvm", "essa-table")],
)
def test_a_pc_refuses_and_names_the_emulated_host(cpsim, words):
    done = cpsim(*words)
    assert done.returncode == 2
    assert "only on s390x" in done.stderr
    assert "cpsim kvm-host" in done.stderr


def test_the_model_says_that_it_has_no_accelerator(cpsim):
    done = cpsim("run", DEMO, "--engine", "model", "--mode", "cmma", "--set", "servers.count=1")
    assert "the model ignores system.accelerator" in done.stderr


@pytest.mark.parametrize("path", ["../elsewhere", "/tmp/elsewhere", "."])
def test_files_come_back_only_into_the_current_folder(cpsim, tmp_path, path):
    done = cpsim("kvm-host", "--copy-out", path, "true", cwd=tmp_path)
    assert done.returncode == 2
    assert "within it" in done.stderr
