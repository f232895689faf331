"""What a system is made of, whichever file or command described it."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from cpbase.units import MIB
from cpsim.disk_image import DiskImage, Format, Layer
from vmrm.settings import VmrmSpec

VMRM_USERID = "VMRMSVM"

# The least storage in which the built kernel and root image reach a shell.
MIN_LINUX_BYTES = 64 * MIB
# The same for a modelled SLES 10, as in cp-sim/model/src/linux/footprint.rs.
MIN_SLES10_BYTES = 192 * MIB
MAX_CPUS = 64
# CONFIG_NR_CPUS. Linux leaves any more offline.
BUILT_KERNEL_CPUS = 8
# What z/VM can pass to a kernel that it boots from a disk.
MAX_PARM_BYTES = 64
# The console that guests have. Under z/VM, Linux would look for a 3215.
CONSOLE = "console=ttysclp0"
# Where a guest with a root of its own mounts the built one, for the workloads' programs.
TOOLS_FOLDER = "/run/cpsim"
ROOT_DEVICE = 0x0100
# A workload's disks, unless a minidisk has their number. A modelled guest knows no others.
WEB_DEVICE, SWAP_DEVICE, DATA_DEVICE = 0x0200, 0x0201, 0x0202


Medium = Literal["image", "t-disk", "v-disk"]
Others = Literal["none", "writers", "any"]
Level = Literal["5.4", "7"]
Accelerator = Literal["tcg", "kvm"]
Intercept = Literal["ESSA", "DIAGNOSE X'10'"]


@dataclass(frozen=True)
class LinkMode:
    """The terms on which CP grants a disk at logon. cp-sim/control/src/definition.rs has them."""

    yields_to: Others = "none"
    bars: Others = "none"
    or_read: bool = False


@dataclass(frozen=True)
class Origin:
    """The MDISK statement behind a disk, by which CP's LINK command finds it."""

    owner: str
    device: int
    volume: str | None = None
    anyone_reads: bool = False
    anyone_writes: bool = False
    anyone_shares: bool = False


@dataclass(frozen=True)
class DiskSpec:
    """A minidisk: an extent of an image file, seen as a virtio disk at a device number."""

    device: int
    path: Path
    offset_bytes: int = 0
    size_bytes: int | None = None  # None: to the end of the file
    writable: bool = False
    cached: bool = True
    # CP counts its traffic as the guest's swapping.
    swap: bool = False
    # For a file without a name: ours, which CP inherits.
    descriptor: int | None = None
    # Without an image, `path` is only a name.
    medium: Medium = "image"
    link: LinkMode = LinkMode()
    # Its file need not exist yet: cpsim makes it before the system starts.
    made_on_demand: bool = False
    format: Format = "raw"
    backing: tuple[Layer, ...] = ()
    origin: Origin | None = None

    @property
    def layers(self) -> tuple[Layer, ...]:
        return Layer(self.path, self.format), *self.backing

    @property
    def is_kept(self) -> bool:
        """What is written to it outlasts the system."""
        return self.medium == "image" and self.descriptor is None


@dataclass(frozen=True)
class StockDisk:
    """An image that cpsim makes once, into its cache."""

    name: Literal["debian", "database"]
    # pgbench's.
    scale: int = 0


@dataclass(frozen=True)
class TemporaryDisk:
    """A private, writable minidisk that lasts as long as the system."""

    device: int
    # On a `base`, only the room that its changes are expected to take.
    size_bytes: int
    swap: bool = False  # Otherwise it has an ext4 file system.
    contents: Path | None = None  # A folder to copy into that.
    # It starts as this image instead, which stays unchanged.
    base: DiskImage | StockDisk | None = None
    cached: bool = False
    # Only a swap disk can be a V-DISK.
    medium: Medium = "image"


@dataclass(frozen=True)
class DiskIpl:
    """The guest boots from this disk's boot record, and its parameters are the PARM."""

    device: int
    loadparm: str = ""
    # Of the boot record's own parameters.
    takes_the_place: bool = False


@dataclass(frozen=True)
class BalloonSpec:
    """A virtio balloon, with statistics and deflate-on-OOM."""

    free_page_reporting: bool = False
    # Each request wakes the guest, however idle it is.
    statistics_interval_s: int = 2


@dataclass(frozen=True)
class GuestSpec:
    """A virtual machine. By default it boots the built kernel on the built root image."""

    userid: str
    storage_bytes: int
    max_storage_bytes: int | None = None
    cpus: int = 1
    # DEFINE CPU can give it up to so many.
    max_cpus: int = 2
    standby_bytes: int = 0
    reserved_bytes: int = 0
    classes: str = "G"
    memassist: bool = True
    autolog: bool = True
    kernel: Path | None = None
    initrd: Path | None = None
    ipl: DiskIpl | None = None
    # These follow cpsim's own console= and root=, so they win over them.
    parameters: tuple[str, ...] = ()
    # Link the built root image as the first disk, at a device number that `disks` leaves free.
    built_root: bool = True
    # Link it after the guest's own disks, for `TOOLS_FOLDER`.
    tools: bool = False
    # `kernel` is not Linux: it gets no root image, no network and only its own parameters.
    bare_metal: bool = False
    network: bool = True
    # A second card, which reaches all that the host does.
    outside_network: bool = False
    disks: tuple[DiskSpec, ...] = ()
    temporary_disks: tuple[TemporaryDisk, ...] = ()
    # A command that the agent runs when the system has started.
    startup: tuple[str, ...] = ()
    # CP commands that run at logon.
    commands: tuple[str, ...] = ()
    # Further QEMU devices, each as `-device` takes it.
    extra_devices: tuple[str, ...] = ()
    balloon: BalloonSpec | None = None
    # What CP must see of it, and a stock kernel's KVM would not pass on.
    intercepts: tuple[Intercept, ...] = ()

    def free_device(self, preferred: int) -> int:
        taken = {d.device for d in self.disks} | {d.device for d in self.temporary_disks}
        return next(device for device in count(preferred) if device not in taken)

    @property
    def has_built_kernel(self) -> bool:
        return not (self.kernel or self.ipl)

    @property
    def has_built_root(self) -> bool:
        return self.built_root and not self.bare_metal

    @property
    def has_network(self) -> bool:
        return self.network and not self.bare_metal


@dataclass(frozen=True)
class DeviceModel:
    """Disk service time. The timings are those of the study's disks."""

    delay: bool = True
    paging_volumes: int = 1
    user_volumes: int = 1
    overlap: int = 1
    io_ms: float = 12.0
    page_ms: float = 0.1
    block_pages: int = 8


@dataclass(frozen=True)
class ModelSpec:
    """Makes the guests modelled ones. cp-sim/control/src/model.rs explains each field."""

    machine: Literal["z9", "z990", "z16"] = "z9"
    processors: int = 4
    lockstep: bool = False
    files: int = 1
    file_bytes: int = MIB
    linux: Literal["cpsim", "sles10"] = "cpsim"
    clients: int = 0


@dataclass(frozen=True)
class SystemSpec:
    """One CP and its users. VMRMSVM is always in the directory, and runs if `vmrm` is given."""

    storage_bytes: int
    xstor_bytes: int
    paging_bytes: int
    guests: tuple[GuestSpec, ...]
    # The directory's users who cannot log on here, each with the minidisks that others can link.
    absent_users: tuple[tuple[str, tuple[DiskSpec, ...]], ...] = ()
    level: Level = "5.4"
    accelerator: Accelerator = "tcg"
    mdc: bool = True
    mdc_arbiter: bool = False
    cp_storage: bool = False
    essa: Literal["hardware", "simulated"] = "hardware"
    discard: Literal["normal", "eager"] = "normal"
    seed: int = 1
    inject: Literal["drop-stable", "stable-first"] | None = None
    devices: DeviceModel = DeviceModel()
    vmrm: VmrmSpec | None = None
    model: ModelSpec | None = None
    # Of guests that are alike only one boots, and the others start as copies of it.
    saved_systems: bool = False
    # Guests write to private copies of their images, which end with the system.
    copies_disks: bool = False
    paging_directory: Path | None = None  # None: the user's cache
