"""z/VM-style cooperative memory management for real s390x Linux guests."""

import importlib

TYPE_CHECKING = False  # Importing it from `typing` would double the time of `import cpsim`.
if TYPE_CHECKING:
    from cpbase.errors import InputError, RunError
    from cpsim.api import compare, read, run
    from cpsim.results.result import Result

__version__ = "0.1.0"
__all__ = ["InputError", "Result", "RunError", "compare", "read", "run"]


def __getattr__(name: str) -> object:
    """The public names are imported on use, which keeps `import cpsim` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'cpsim' has no attribute {name!r}")
    return getattr(importlib.import_module("cpsim.api"), name)
