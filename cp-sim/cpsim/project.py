"""Where the recipes, sources and examples are: in a checkout, or inside the installed package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

IS_CHECKOUT = not (_PACKAGE / "project").is_dir()
PROJECT = _PACKAGE.parents[1] if IS_CHECKOUT else _PACKAGE / "project"
EXAMPLES = PROJECT / "configs"
