"""The connection over which cpsim follows a system that it has started."""

from typing import Any

from pydantic_core import from_json

from vmrm.control import ControlClient


class SamplingClient(ControlClient):
    """Decodes samples in half the time, with a library that VMRM does without."""

    def _decode(self, reply: bytes) -> Any:
        return from_json(reply)
