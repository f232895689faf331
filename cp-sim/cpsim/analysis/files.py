"""Writes output files whole or not at all."""

import os
from pathlib import Path

from cpsim.errors import InputError


def is_stream(path: Path) -> bool:
    """A pipe, or such as /dev/stdout. Renaming a draft would put an ordinary file in its place."""
    return path.exists() and (
        not path.is_file() or (path.is_symlink() and path.is_relative_to("/dev"))
    )


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if is_stream(path):
            path.write_text(text, encoding="utf-8", newline="")
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8", newline="")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {path} ({error.strerror}); name a place that you can write to"
        ) from None
