"""Packs Python's library and cpsim's packages, after start.py and in the same Pyodide.

What the lab imports is packed as byte code, since compiling it would take a browser seconds.
"""

import marshal
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

# Byte code with these flags is not checked against any source.
UNCHECKED = MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
STDLIB = next(path for path in sys.path if path.endswith(".zip"))
PACKAGES = Path("/packages")


def pack(name: str, root: str, files: Iterable[tuple[str, bytes]]) -> None:
    imported = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    with ZipFile(f"/tmp/{name}", "w", ZIP_DEFLATED) as archive:
        for path, contents in files:
            if path.endswith(".py") and f"{root}/{path}" in imported:
                code = compile(contents, path, "exec", dont_inherit=True)
                archive.writestr(f"{path}c", UNCHECKED + marshal.dumps(code))
            else:
                archive.writestr(path, contents)


# Reading the lessons also imports what is needed to read any file.
import_module("cpsim.lab.answers")
import_module("cpsim.lab.measuring")
with ZipFile(STDLIB) as stdlib:
    pack("python_stdlib.zip", STDLIB, ((name, stdlib.read(name)) for name in stdlib.namelist()))
paths = sorted(path for path in PACKAGES.rglob("*") if path.is_file())
pack("packages.zip", str(PACKAGES), ((str(p.relative_to(PACKAGES)), p.read_bytes()) for p in paths))
