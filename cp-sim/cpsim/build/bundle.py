"""Moves the built products to another machine, as one file.

A bundle is a gzipped tar file: `manifest.json`, and then each file that it lists as LABEL/NAME.
"""

import io
import shutil
import tarfile
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from cpbase.errors import InputError
from cpbase.files import refuse_foreign
from cpsim import __version__
from cpsim.build.cache import Recipe, Versions, cache_directory, file_digest, locked
from cpsim.build.choices import Choices, Origin
from cpsim.build.products import parts

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 1 << 20
MAX_FILE_BYTES = 1 << 30

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$")]


class _File(BaseModel):
    size: int = Field(ge=0, le=MAX_FILE_BYTES)
    sha256: str


class _Product(BaseModel):
    versions: Versions
    files: dict[FileName, _File] = Field(max_length=128)


class _Manifest(BaseModel):
    format: Literal[1] = 1
    cpsim: str
    # Labels depend on where the sources came from.
    qemu: Origin
    kernel: Origin
    products: dict[str, _Product]


def export_bundle(path: Path) -> None:
    """Builds what is missing. `path` appears only once it is complete."""
    refuse_foreign(path, _is_bundle)
    choices = Choices.load()
    members: dict[str, Path] = {}
    products = {}
    for part in parts(choices).values():
        if part.ready_made():
            raise InputError(f"only what cpsim built can be exported. Unset {part.variable}.")
    try:
        draft = tempfile.TemporaryDirectory(dir=path.parent)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    with draft:
        for part in parts(choices).values():
            built, label = part.recipe.ensure(), part.recipe.label
            files = {name: built.directory / name for name in built.files}
            members |= {f"{label}/{name}": file for name, file in files.items()}
            described = {name: _describe(file) for name, file in files.items()}
            products[label] = _Product(versions=built.versions, files=described)
        manifest = _Manifest(
            cpsim=__version__,
            qemu=choices.qemu,
            kernel=choices.kernel,
            products=products,
        )
        _write(Path(draft.name) / "bundle", manifest, members)
        if path.exists():
            shutil.copymode(path, Path(draft.name) / "bundle")
        (Path(draft.name) / "bundle").replace(path)


def import_bundle(path: Path) -> None:
    """The cache changes only once every file has matched its checksum."""
    with locked("import"), tempfile.TemporaryDirectory(dir=cache_directory()) as scratch:
        try:
            with tarfile.open(path, "r|gz") as archive:
                manifest = _read_manifest(archive)
                choices = replace(Choices.load(), qemu=manifest.qemu, kernel=manifest.kernel)
                recipes = _match_recipes(manifest, choices)
                _unpack(archive, manifest, Path(scratch))
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is not a cpsim bundle, or is damaged: {error}") from error
        except _RefusalError as error:
            raise InputError(f"{path} {error}") from None
        for recipe in recipes:
            recipe.adopt(Path(scratch) / recipe.label, manifest.products[recipe.label].versions)
    choices.save()


class _RefusalError(Exception):
    """What is wrong with a bundle, to follow its name."""


def _is_bundle(path: Path) -> bool:
    try:
        with tarfile.open(path, "r|gz") as archive:
            first = archive.next()
            return first is not None and b'"cpsim"' in _contents(archive, first).read(100)
    except (tarfile.TarError, EOFError, zlib.error, _RefusalError):
        return False


def _describe(file: Path) -> _File:
    return _File(size=file.stat().st_size, sha256=file_digest(file))


def _write(path: Path, manifest: _Manifest, members: dict[str, Path]) -> None:
    text = manifest.model_dump_json(indent=2).encode()
    header = tarfile.TarInfo(MANIFEST)
    header.size = len(text)
    with tarfile.open(path, "w:gz", compresslevel=3, dereference=True) as archive:
        archive.addfile(header, io.BytesIO(text))
        for name, file in members.items():
            archive.add(file, name)


def _contents(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    if not member.isreg() or not (contents := archive.extractfile(member)):
        raise _RefusalError(f"is damaged: {member.name!r} is not a file")
    return contents


def _read_manifest(archive: tarfile.TarFile) -> _Manifest:
    member = archive.next()
    if not member or member.name != MANIFEST or member.size > MAX_MANIFEST_BYTES:
        raise _RefusalError("is not a cpsim bundle; make one with `cpsim setup --export FILE`")
    try:
        return _Manifest.model_validate_json(_contents(archive, member).read())
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise _RefusalError(f"has a manifest that cannot be read: {where} {fault['msg']}") from None


def _match_recipes(manifest: _Manifest, choices: Choices) -> list[Recipe]:
    wanted = parts(choices).values()
    if set(manifest.products) != {part.recipe.label for part in wanted} or not all(
        set(part.files) <= set(manifest.products[part.recipe.label].files) for part in wanted
    ):
        raise _RefusalError(
            f"was built from other sources (cpsim {manifest.cpsim}; this is {__version__}). "
            "Install the same cpsim on both machines."
        )
    return [part.recipe for part in wanted]


def _unpack(archive: tarfile.TarFile, manifest: _Manifest, directory: Path) -> None:
    awaited = {
        f"{label}/{name}": file
        for label, product in manifest.products.items()
        for name, file in product.files.items()
    }
    while member := archive.next():
        expected = awaited.pop(member.name, None)
        if not expected or member.size != expected.size:
            raise _RefusalError(f"is damaged: {member.name!r} is not as its manifest says")
        target = directory / member.name
        target.parent.mkdir(exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(_contents(archive, member), file)
        target.chmod(member.mode & 0o755)
        if file_digest(target) != expected.sha256:
            raise _RefusalError(f"is damaged: {target.name} fails its checksum. Copy it again.")
    if awaited:
        raise _RefusalError(f"is damaged: it lacks {next(iter(awaited))}. Copy it again.")
