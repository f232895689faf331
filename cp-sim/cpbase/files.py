"""Writes output files whole or not at all, and never over another program's."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from cpbase.errors import InputError

# Tells whether cpsim wrote a file.
Recognizer = Callable[[Path], bool]


def is_stream(path: Path) -> bool:
    """A pipe, or such as /dev/stdout. Renaming a draft would put an ordinary file in its place."""
    return path.exists() and (
        not path.is_file() or (path.is_symlink() and path.is_relative_to("/dev"))
    )


def write_whole(path: Path, text: str) -> None:
    """A file that is replaced keeps its permissions, and a symbolic link to it stays one."""
    try:
        if is_stream(path):
            path.write_text(text, encoding="utf-8", newline="")
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write {path} ({error.strerror}); name a place that you can write to"
        ) from None


def refuse_foreign(path: Path, is_own: Recognizer) -> None:
    if path.is_dir() or (
        not is_stream(path) and has_contents(path) and not is_recognized(path, is_own)
    ):
        raise InputError(
            f"{path} is not a file that cpsim wrote, so it will not be replaced; "
            "move it away, or name another place"
        )


def has_contents(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def is_recognized(path: Path, is_own: Recognizer) -> bool:
    try:
        return is_own(path)
    except OSError:
        return False


def digest_of(value: object, digits: int = 16) -> str:
    """Of anything that JSON can hold, to name a file or to notice a change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:digits]
