"""Names for types that most packages pass around."""

from collections.abc import Callable
from typing import Any, Literal

Json = dict[str, Any]
EngineName = Literal["live", "model"]

Progress = Callable[[str], object]
"""Takes a line that tells the user how far a long job has got."""
