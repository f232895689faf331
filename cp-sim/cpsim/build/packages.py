"""The Debian packages that cpsim needs. cp-sim/setup/packages.sh has the lists."""

import shutil
import subprocess
import sys
from typing import Literal

from cpbase.errors import RunError
from cpsim.build.job import SCRIPTS, output_of

Purpose = Literal["build", "run"]

_SCRIPT = SCRIPTS / "packages.sh"


def is_debian() -> bool:
    return sys.platform == "linux" and bool(shutil.which("dpkg-query"))


def missing(purpose: Purpose) -> list[str]:
    return output_of(_SCRIPT, "missing", purpose).split()


def install(purpose: Purpose) -> None:
    """Keeps the terminal, because sudo may ask for a password."""
    if is_debian() and subprocess.run([_SCRIPT, "install", purpose], stdout=sys.stderr).returncode:
        raise RunError("the system packages could not be installed")
