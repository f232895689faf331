"""Names for types that most packages pass around."""

from collections.abc import Callable
from typing import Any, Literal, get_args

Json = dict[str, Any]
EngineName = Literal["live", "model"]
ENGINE_NAMES: tuple[EngineName, ...] = get_args(EngineName)
Progress = Callable[[str], object]
"""Takes a line that tells the user how far a long job has got."""
