"""The outcome of one comparison."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    subject: str
    figure: str
    outcome: Literal["passed", "failed", "skipped", "untrusted"]
    detail: str


def change(before: float, after: float) -> str:
    return f" ({after / before - 1:+.1%})" if before else ""
