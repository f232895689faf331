"""Where the recipes, sources and examples are: in a checkout, or inside the installed package."""

import os
import platform
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

IS_CHECKOUT = not (_PACKAGE / "project").is_dir()
PROJECT = _PACKAGE.parents[1] if IS_CHECKOUT else _PACKAGE / "project"
EXAMPLES = PROJECT / "configs"
CLASSROOM = EXAMPLES / "classroom.toml"
# There cpsim runs what a PC has cross-built.
IS_S390X = platform.machine() == "s390x"


def data_directory() -> Path:
    """Where cpsim keeps what cannot be made again, unless the user names a place."""
    data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data_home).absolute() / "cpsim"
