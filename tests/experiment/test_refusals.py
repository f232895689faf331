"""What `run` and `compare` refuse before anything boots."""

import pytest
from click.testing import CliRunner

from cpsim.cli import cli
from tests.support import REPOSITORY

DEMO = str(REPOSITORY / "configs/demo.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --mode cmm2", "unknown mode 'cmm2'"),
        ("run --engine quantum", "--engine"),
        ("run --set servers.cuont=2", "servers.count"),
        ("run --set system.storage=15T", "Lower system.storage"),
        ("run --set servers.storage=40M", "servers.storage: 40M is too small; use at least 64M"),
        ("run --set workload.files=1000000 --set workload.file_size=1G", "MiB of disk to build"),
        ("compare --modes none,partition --set servers.count=12", "lower servers.count to 7"),
        ("compare --out file/below", "name a directory that you can write to"),
    ],
)
def test_bad_input_is_named(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    command, *options = arguments.split()
    done = CliRunner().invoke(cli, [command, DEMO, "--json", *options])
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert "[1/" not in done.stderr
