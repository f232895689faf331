"""cpsim works with the oldest release of each package that pyproject.toml allows."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.support import REPOSITORY


@pytest.mark.long
def test_the_lowest_versions_pass_the_tests_that_use_them(tmp_path):
    declared = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [re.sub(r">=([^,]+).*", r"==\1", each) for each in declared]
    python = tmp_path / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", *lowest, "pytest", "hypothesis"], check=True
    )
    sources = {"PYTHONPATH": f"{REPOSITORY}/cp-sim:{REPOSITORY}"}
    tests = (
        "config",
        "analysis/test_report.py",
        "analysis/test_trust.py",
        "system/test_operating.py",
    )
    argv = [python, "-m", "pytest", "-q", *(f"tests/{name}" for name in tests)]
    subprocess.run(argv, cwd=REPOSITORY, env=os.environ | sources, check=True)
