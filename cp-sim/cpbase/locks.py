"""Locks between processes. The kernel releases them however their holder ends."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, if_held: Exception | None = None, shared: bool = False) -> Iterator[int]:
    """Locks a folder or a file, which is made if need be, and yields the descriptor.

    If another process holds it, this raises `if_held`, or without that waits. A child that inherits
    the descriptor goes on holding the lock.
    """
    descriptor = os.open(path, os.O_RDONLY | (0 if path.exists() else os.O_CREAT), 0o600)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(descriptor, kind | (fcntl.LOCK_NB if if_held else 0))
        except BlockingIOError as error:
            raise if_held or error from None
        yield descriptor
    finally:
        os.close(descriptor)
