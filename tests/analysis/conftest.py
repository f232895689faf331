import json

import pytest
from click.testing import CliRunner

from cpsim.cli import cli


@pytest.fixture(scope="session")
def invoke():
    """Runs the command line in this process, which starts Vega and imports SciPy only once."""
    return lambda *arguments: CliRunner().invoke(
        cli, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def save(tmp_path):
    """`save(name, *runs)` gives a directory with that result."""

    def write(name, *runs, **fields):
        directory = tmp_path / name
        directory.mkdir()
        document = {"schema": 1, "runs": runs, "aborted": []} | fields
        (directory / "result.json").write_text(json.dumps(document, indent=1))
        return directory

    return write
