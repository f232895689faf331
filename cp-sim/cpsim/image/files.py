"""New disk images. One that exists may hold a guest's data, so it is never replaced."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cpbase.errors import InputError
from cpsim.disk_image import MOST_QCOW2_BYTES, Layer, inspect_image, make_overlay


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields a draft, which becomes `path` if the block ends well."""
    _refuse_existing(path)
    with ExitStack() as cleanup:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(prefix=".cpsim-", dir=path.parent)
        except OSError as error:
            raise InputError(f"cannot write {path} ({error.strerror})") from None
        draft = Path(cleanup.enter_context(folder), path.name).absolute()
        # A guest may come to keep secrets on it.
        draft.touch(mode=0o600)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        _refuse_existing(path)
        draft.rename(path)


def clone(base: Path, out: Path) -> None:
    image = inspect_image(base, allowed=None)
    if image.size_bytes > MOST_QCOW2_BYTES:
        raise InputError(f"{base} is too large for a qcow2 image")
    with new_file(out) as draft, draft.open("wb") as file:
        # Relative, so that the two can move together.
        name = os.path.relpath(os.path.realpath(base), os.path.realpath(out.parent))
        make_overlay(file, image.size_bytes, Layer(Path(name), image.format))


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and will not be replaced; name another file")
