"""Helpers for messages."""

import difflib
import re
from collections.abc import Iterable, Sequence

MOST_NAMES_SHOWN = 8
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def some_of(names: Sequence[str], separator: str = ", ", most: int = MOST_NAMES_SHOWN) -> str:
    """A list that stays one line long, however large the directory is."""
    shown = separator.join(names[:most])
    hidden = len(names) - most
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of, if any is close."""
    matches = difflib.get_close_matches(word[:64], list(choices), n=1, cutoff=0.7)
    return matches[0] if matches else None


def printable(text: str) -> str:
    """Control characters would drive a terminal, and XML cannot hold them."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)
