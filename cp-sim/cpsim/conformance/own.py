"""The project's own tests: how their images are built, and the system that each one needs."""

from dataclasses import replace
from pathlib import Path

from cpbase.units import MIB, PAGE_BYTES
from cpsim.build import toolchain
from cpsim.build.cache import Recipe, Versions
from cpsim.build.choices import Choices
from cpsim.build.job import Job
from cpsim.build.programs import CROSS_COMPILER, for_guest
from cpsim.conformance.runner import Trial
from cpsim.ipl.qemu import system_for
from cpsim.project import PROJECT
from cpsim.spec import DiskSpec, GuestSpec, Intercept, SystemSpec

SUITE = "cpsim"
SOURCES = PROJECT / "linux-guest/conformance"
TIMEOUT_S = 60.0

# lib/machine.h and lib/disk.h state the same two facts.
GUEST_STORAGE = 32 * MIB
DISK_CONTENTS = b"\x5a" * PAGE_BYTES

_WITHOUT_ESSA = ("iucv", "speed-ups")
_FLAGS = (
    *("-std=gnu11", "-O1", "-Wall", "-Werror", "-march=z10", "-msoft-float", "-ffreestanding"),
    # The lowcore is at address zero.
    "-fno-delete-null-pointer-checks",
    *("-fno-pie", "-fno-stack-protector", "-fno-strict-aliasing"),
    *("-nostdlib", "-static", "-Wl,--build-id=none"),
)


def recipe() -> Recipe:
    """An ELF image for each source file."""
    inputs = SOURCES, *_FLAGS, toolchain.C.pin
    return Recipe("conformance", "Building the conformance tests", inputs, _build)


def _build(job: Job) -> Versions:
    job, library = for_guest(job, Choices.load()), SOURCES / "lib"
    job.run(CROSS_COMPILER, *_FLAGS, "-r", "-o", "lib.o", *sorted(library.glob("*.[cS]")))
    for source in sorted(SOURCES.glob("*.c")):
        image = job.out / f"{source.stem}.elf"
        job.run(CROSS_COMPILER, *_FLAGS, "-T", library / "image.lds", "-o", image, source, "lib.o")
    return {"clang": toolchain.C.version("clang")}


def trials(scratch: Path) -> list[Trial]:
    """`scratch` receives a disk image, and must outlast the runs."""
    images = recipe().ensure().directory
    disk = DiskSpec(0x0100, scratch / "disk.img", writable=True)
    own_disk = replace(disk, path=scratch / "merging.img")
    for image in (disk, own_disk):
        image.path.write_bytes(DISK_CONTENTS)

    def guest(image: str, userid: str = "TESTER") -> GuestSpec:
        # The others use ESSA, if only to learn whether CP has stolen a page.
        needs: tuple[Intercept, ...] = () if image in _WITHOUT_ESSA else ("ESSA",)
        kernel = images / f"{image}.elf"
        return GuestSpec(userid, GUEST_STORAGE, kernel=kernel, bare_metal=True, intercepts=needs)

    def alone(image: str) -> SystemSpec:
        return system_for(guest(image))

    def beside_witness(image: str) -> SystemSpec:
        witness = replace(guest("witness", "WITNESS"), classes="BG")
        neighbor = replace(guest(image, "NEIGHBOR"), autolog=False)
        return replace(system_for(witness), storage_bytes=16 * MIB, guests=(neighbor, witness))

    plain = ("essa-table", "essa-operands", "access", "diag8", "diag10", "diag258", "iucv")
    systems = {image: alone(image) for image in plain} | {
        "essa-table-simulated": replace(alone("essa-table"), essa="simulated"),
        "essa-operands-simulated": replace(alone("essa-operands"), essa="simulated"),
        "accounting": system_for(replace(guest("accounting"), classes="AG")),
        "speed-ups": alone("speed-ups"),
        "shortcuts": alone("shortcuts"),
        "nullification": alone("nullification"),
        "lost-code": system_for(replace(guest("lost-code"), cpus=2)),
        "no-memassist": system_for(replace(guest("no-memassist"), memassist=False)),
        "change-bit": system_for(replace(guest("change-bit"), disks=(disk,))),
        "merging": system_for(replace(guest("merging"), cpus=2, classes="AG", disks=(own_disk,))),
        "reset": system_for(replace(guest("reset"), classes="AG")),
        "residue": beside_witness("residue"),
        "flood": beside_witness("flood"),
    }
    return [
        Trial(SUITE, (name, f"{name}-witness")[: len(system.guests)], system, TIMEOUT_S)
        for name, system in systems.items()
    ]
