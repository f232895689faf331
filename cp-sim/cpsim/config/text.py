"""Helpers for messages about users' files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cpsim.errors import InputError
from vmrm.textfile import FileError

MOST_NAMES_SHOWN = 8


@contextmanager
def as_input_errors() -> Iterator[None]:
    """The text reader is shared with VMRM, so it cannot raise cpsim's own errors."""
    try:
        yield
    except FileError as error:
        raise InputError(str(error)) from None


def some_of(names: Sequence[str]) -> str:
    """A list that stays one line long, however large the directory is."""
    shown = ", ".join(names[:MOST_NAMES_SHOWN])
    hidden = len(names) - MOST_NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown
