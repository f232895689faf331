"""Boots the guest kernel on Hercules: a machine with no CP, no ESSA and no virtio.

The root image is an FBA disk there, and the console is the service processor's line-mode one.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.build.products import parts
from cpsim.ipl.hercules_console import IPL_COMMAND, run_console
from cpsim.ipl.images import has_linux_magic
from cpsim.spec import MIN_LINUX_BYTES, GuestSpec

MOST_HERCULES_CPUS = 8  # the most that Debian's Hercules is built for

# Where an s390 Linux image expects to find what its loader gives it.
_INITRD_FIELDS_ADDRESS = 0x10408
_PARAMETERS_ADDRESS = 0x10480
_PARAMETERS_BYTES = 896
_INITRD_ADDRESS = 32 * MIB

_OWN_PARAMETERS = ("console=ttyS0", "dasd=0.0.0100(ro)", "root=/dev/dasda", "rootwait", "ro")

_CONFIGURATION = """\
# Start with `cpsim tool hercules -f hercules.cnf` here; hercules.rc then IPLs Linux.
# Type a dot before a line for the guest's shell, as in `.uname -a`.
ARCHMODE z/Arch
# By default QEMU takes this machine for a z890, and hides facilities from KVM's guests.
CPUMODEL 2097
MAINSIZE {storage_mib}
NUMCPU {cpus}
MAXCPU {cpus}
# The code page of Linux's line-mode console.
CODEPAGE 437/500
# Hides program checks: Linux takes some in normal work, and one to find out about ESSA.
OSTAILOR QUIET
# Hercules would otherwise ask for priorities that need root.
HERCPRIO 0
TODPRIO 0
CPUPRIO 0
DEVPRIO 0

# With no 3270 or 1052 device, Hercules listens on no port.
"""


def ipl(guest: GuestSpec, write_config: Path | None) -> None:
    """Runs the guest's kernel, by default the built one, in the foreground.

    With `write_config` it runs nothing, and fills that directory with all that Hercules needs.
    """
    storage_mib, cpus = guest.storage_bytes // MIB, guest.cpus
    _check_machine(storage_mib, cpus, guest.initrd)
    line = command_line(guest.parameters)
    if guest.kernel is not None:
        _check_kernel(guest.kernel)
    if write_config is not None:
        _check_unused(write_config)
    kernel = guest.kernel or parts()["kernel"].ensure()[0]
    root_image = parts()["root image"].ensure()[0]

    def write(directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        # Hercules opens a disk for writing, so it must not get the image that guests share.
        shutil.copyfile(root_image, directory / "root.fba")
        write_machine(directory, storage_mib, cpus, ["root.fba"])
        write_load_list(directory, kernel, line, guest.initrd)

    if write_config is not None:
        write(write_config)
        return
    with tempfile.TemporaryDirectory(prefix="cpsim-hercules-") as directory:
        write(Path(directory))
        run_console(Path(directory))


def write_machine(directory: Path, storage_mib: int, cpus: int, disks: Sequence[str]) -> None:
    """The disks are files in `directory`, and get the numbers from 0100 on."""
    devices = (f"{0x100 + index:04X} 9336 {name}\n" for index, name in enumerate(disks))
    configuration = _CONFIGURATION.format(storage_mib=storage_mib, cpus=cpus) + "".join(devices)
    (directory / "hercules.cnf").write_text(configuration)
    (directory / "hercules.rc").write_text(f"{IPL_COMMAND}\n")


def write_load_list(directory: Path, kernel: Path, parameters: str, initrd: Path | None) -> None:
    """An .ins file names each file to load, and its address."""
    shutil.copyfile(kernel, directory / "kernel")
    (directory / "parmfile").write_text(parameters)
    addresses = {"kernel": 0, "parmfile": _PARAMETERS_ADDRESS}
    if initrd is not None:
        shutil.copyfile(initrd, directory / "initrd")
        fields = _INITRD_ADDRESS.to_bytes(8) + initrd.stat().st_size.to_bytes(8)
        (directory / "initrd.addrsize").write_bytes(fields)
        addresses |= {"initrd": _INITRD_ADDRESS, "initrd.addrsize": _INITRD_FIELDS_ADDRESS}
    lines = [f"{name} {address:#010x}\n" for name, address in addresses.items()]
    (directory / "linux.ins").write_text("* Linux for Hercules\n" + "".join(lines))


def command_line(parameters: Sequence[str]) -> str:
    line = " ".join([*_OWN_PARAMETERS, *parameters])
    if not line.isascii() or len(line) >= _PARAMETERS_BYTES:
        raise InputError(
            f"the kernel's parameters must be ASCII, and fit in {_PARAMETERS_BYTES - 1} characters "
            f"with cpsim's own; they have {len(line)}."
        )
    return line


def _check_machine(storage_mib: int, cpus: int, initrd: Path | None) -> None:
    needed_mib = MIN_LINUX_BYTES // MIB + (initrd.stat().st_size // MIB if initrd else 0)
    if storage_mib < needed_mib:
        raise InputError(f"Linux on Hercules needs at least {needed_mib}M of storage.")
    if not 1 <= cpus <= MOST_HERCULES_CPUS:
        raise InputError(f"Hercules runs 1 to {MOST_HERCULES_CPUS} CPUs, not {cpus}.")


def _check_kernel(kernel: Path) -> None:
    if not has_linux_magic(kernel):
        raise InputError(
            f"{kernel} is not an s390x Linux bzImage, which is all that cpsim loads into "
            "Hercules. Use `--on qemu` for ELF and bare-metal images."
        )


def _check_unused(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} is in use. Name a new or an empty directory.")
