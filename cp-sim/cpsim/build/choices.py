"""Where the user wants sources from. The cache remembers it, so later commands build the same."""

import json
import re
import tarfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cpbase.errors import InputError
from cpbase.files import write_whole
from cpsim.build.cache import cache_directory, file_digest

DEFAULT = "default"


@dataclass(frozen=True)
class Origin:
    """A Debian suite, a local tarball, or neither: then the usual suites are tried."""

    suite: str = ""
    tarball: str = ""
    sha256: str = ""

    @classmethod
    def parse(cls, text: str, option: str) -> "Origin":
        if text == DEFAULT:
            return cls()
        if re.fullmatch(r"[a-z]+(-[a-z]+)*", text):
            return cls(suite=text)
        path = Path(text).expanduser().absolute()
        if not path.is_file() or not tarfile.is_tarfile(path):
            raise InputError(
                f"{option}: {text} is neither a tarball nor the name of a Debian suite. "
                f"Give the path of a .tar.xz file, a suite such as trixie, or `{DEFAULT}`."
            )
        return cls(tarball=str(path), sha256=file_digest(path))


@dataclass(frozen=True)
class Choices:
    mirror: str | None = None
    qemu: Origin = Origin()
    kernel: Origin = Origin()

    @classmethod
    def load(cls) -> "Choices":
        try:
            saved = json.loads(_path().read_text())
            return cls(saved["mirror"], Origin(**saved["qemu"]), Origin(**saved["kernel"]))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{_path()} is damaged. Delete it and run `cpsim setup`.") from error

    def save_into(self, cache: Path) -> None:
        """For another machine, which gets no mirror and so none of its passwords."""
        write_whole(cache / _path().name, json.dumps(asdict(replace(self, mirror=None))))

    def save(self) -> None:
        if "@" in (self.mirror or ""):  # a password
            replace(self, mirror=None).save()
            _path().chmod(0o600)
        write_whole(_path(), json.dumps(asdict(self), indent=2))

    def changed(self, mirror: str | None, qemu: str | None, kernel: str | None) -> "Choices":
        """These choices with the options of `cpsim setup` that were given."""
        choices = self
        if mirror is not None:
            choices = replace(choices, mirror=_parse_mirror(mirror))
        if qemu is not None:
            choices = replace(choices, qemu=Origin.parse(qemu, "--qemu-source"))
        if kernel is not None:
            choices = replace(choices, kernel=Origin.parse(kernel, "--kernel-source"))
        return choices


def _parse_mirror(text: str) -> str | None:
    if text == DEFAULT:
        return None
    if not re.fullmatch(r"[a-z+]+:/\S+", text):
        raise InputError(
            f"--mirror: {text.rpartition('@')[2]} is not a URL. "
            f"Give it as in sources.list, or `{DEFAULT}`."
        )
    return text


def _path() -> Path:
    return cache_directory() / "choices.json"
