"""Names for types that most packages pass around."""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

Progress = Callable[[str], object]
"""Takes a line that tells the user how far a long job has got."""
