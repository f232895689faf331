"""Finds the s390x images in a build of kvm-unit-tests, and the machine that each one asks for."""

import configparser
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from cpbase.errors import InputError
from cpbase.textfile import read_lines
from cpbase.units import MIB
from cpsim.conformance.runner import Trial
from cpsim.ipl.qemu import system_for
from cpsim.ipl.transcript import Check, Result
from cpsim.spec import Accelerator, GuestSpec

SUITE = "kvm-unit-tests"
# These test what cpsim adds to QEMU, so for them a skip is a failure.
MUST_NOT_SKIP = ("cmm", "diag10")

MAX_LIST_BYTES = 1 << 20
DEFAULT_STORAGE_MIB = 128
DEFAULT_TIMEOUT_S = 90
NETWORK_DEVICE = "virtio-net-ccw"

# Groups whose tests need the suite's own scripts to act on QEMU from outside.
_SCRIPTED_GROUPS = {"migration": "live migration", "panic": "QEMU's monitor"}
# What a guest of CP cannot be given, by the text that asks for it in `qemu_params`.
_UNAVAILABLE = {"diag288": "a watchdog", "=off": "another CPU model", "ctop=on": "CPU topology"}

Entry = Mapping[str, str]


def trials(directory: Path, accelerator: Accelerator = "tcg") -> list[Trial | Result]:
    """A test that cannot run here is a result already, which says why."""
    images = _image_directory(directory)
    try:
        return [_trial(images, name, entry, accelerator) for name, entry in _entries(images)]
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{images / 'unittests.cfg'} is not a list of tests: {error}") from None


def _image_directory(directory: Path) -> Path:
    for candidate in (directory / "s390x", directory):
        if any(candidate.glob("*.elf")):
            return candidate
    raise InputError(
        f"{directory} holds no s390x images (*.elf). Name a build of kvm-unit-tests, made with "
        "`./configure --arch=s390x --cross-prefix=s390x-linux-gnu- && make`."
    )


def _entries(images: Path) -> Iterator[tuple[str, Entry]]:
    """The suite's list of tests, then any image that it does not mention."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    if (listing := images / "unittests.cfg").exists():
        text = "\n".join(read_lines(listing, MAX_LIST_BYTES))
        parser.read_string(re.sub(r'""".*?"""', _on_one_line, text, flags=re.DOTALL))
    entries = {name: parser[name] for name in parser.sections()}
    yield from entries.items()
    listed = {entry.get("file") for entry in entries.values()}
    for image in sorted(images.glob("*.elf")):
        if image.name not in listed:
            yield image.stem, {"file": image.name}


def _on_one_line(quoted: re.Match[str]) -> str:
    return " ".join(quoted[0].strip('"').replace("\\", " ").split())


def _trial(images: Path, name: str, entry: Entry, accelerator: Accelerator) -> Trial | Result:
    image = images / entry.get("file", f"{name}.elf")
    # Older releases keep the image's arguments and QEMU's together, under another key.
    options = entry.get("qemu_params", entry.get("extra_params", ""))
    if obstacle := _obstacle(image, entry, options, accelerator):
        return Result(SUITE, name, (Check("skip", obstacle),))
    guest = GuestSpec(
        "TESTER",
        _storage_mib(options) * MIB,
        cpus=int(entry.get("smp", "1")) + options.count("-s390x-cpu,"),
        kernel=image,
        parameters=tuple(_arguments(entry, options)),
        bare_metal=True,
        extra_devices=(NETWORK_DEVICE,) * options.count(NETWORK_DEVICE),
    )
    # The suite's shortest limits are meant for KVM.
    timeout_s = max(int(entry.get("timeout", "0")), DEFAULT_TIMEOUT_S)
    return Trial(SUITE, (name,), system_for(guest), timeout_s)


def _obstacle(image: Path, entry: Entry, options: str, accelerator: Accelerator) -> str | None:
    if not image.is_file():
        return f"{image.name} was not built"
    needs = [entry["accel"].upper()] if entry.get("accel", accelerator) != accelerator else []
    needs += [need for group, need in _SCRIPTED_GROUPS.items() if group in entry.get("groups", "")]
    needs += [need for text, need in _UNAVAILABLE.items() if text in options]
    return f"needs {needs[0]}" if needs else None


def _storage_mib(options: str) -> int:
    size = re.search(r"-m ([0-9]+)(G?)", options)
    return int(size[1]) * (1024 if size[2] else 1) if size else DEFAULT_STORAGE_MIB


def _arguments(entry: Entry, options: str) -> list[str]:
    _, _, appended = options.partition("-append ")
    return shlex.split(entry.get("test_args", "")) or shlex.split(appended)[:1]


def judged(result: Result) -> Result:
    if result.suite == SUITE and result.name in MUST_NOT_SKIP and result.outcome == "skip":
        return Result(
            SUITE, result.name, (*result.checks, Check("fail", "this test must not skip"))
        )
    return result
