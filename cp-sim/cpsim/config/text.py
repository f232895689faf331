"""Joins the text reader, which cpsim shares with VMRM, to cpsim's own errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from cpsim.errors import InputError
from vmrm.textfile import FileError


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise InputError(str(error)) from None
