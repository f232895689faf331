"""A guest's devices, and the QEMU command line that gives it them."""

from dataclasses import replace
from pathlib import Path

from cpbase.units import MIB, SECTOR_BYTES
from cpsim.build import Products
from cpsim.spec import CONSOLE, MAX_PARM_BYTES, ROOT_DEVICE, Accelerator, DiskSpec, GuestSpec

NETWORK_DEVICE = 0x0600
OUTSIDE_DEVICE = 0x0700
BALLOON_DEVICE = 0x0900
# The CPU that notifies a device does its work, which saves waking QEMU's main loop.
IN_CPU_THREAD = "ioeventfd=off"


def code_bytes(boots_from_disk: bool) -> int:
    """The room for translated code. A distribution runs far more of it than BusyBox."""
    return (64 if boots_from_disk else 32) * MIB


def extent_bytes(disk: DiskSpec) -> int:
    if disk.size_bytes is not None:
        return disk.size_bytes
    return (disk.path.stat().st_size - disk.offset_bytes) // SECTOR_BYTES * SECTOR_BYTES


def all_disks(guest: GuestSpec, products: Products) -> tuple[DiskSpec, ...]:
    """The guest's disks in subchannel order, each with an absolute path."""
    disks = tuple(replace(disk, path=disk.path.absolute()) for disk in guest.disks)
    built = DiskSpec(guest.free_device(ROOT_DEVICE), products.root_image)
    return (built, *disks) if guest.has_built_root else (*disks, *[built] * guest.tools)


def kernel_parameters(guest: GuestSpec) -> str:
    if guest.ipl:
        sign, given = "=" * guest.ipl.takes_the_place, " ".join(guest.parameters)
        with_console = f"{sign}{CONSOLE} {given}".rstrip()
        return with_console if len(with_console) <= MAX_PARM_BYTES else sign + given
    own = [] if guest.bare_metal else [CONSOLE]
    if guest.kernel is None:
        # At address 0 every store to the lowcore costs a TLB fill, for low-address protection.
        own.append("relocate_lowcore")
    if guest.has_built_root:
        # Linux names disks in the order that they answer. Holding back all but the root makes it
        # vda, even beside disks that DEFINE or LINK adds; the root image's init then sets the
        # others online in order.
        own += ["root=/dev/vda", "ro", "virtio_ccw.no_auto=" + _all_but_the_root(guest)]
    return " ".join([*own, *guest.parameters])


def mode_parm(guest: GuestSpec) -> str:
    """What CP puts before the PARM of an IPL command."""
    of_the_mode = [text for text in guest.parameters if text.startswith(("cmma=", "page_discard="))]
    return " ".join([CONSOLE, *of_the_mode])


def guest_argv(
    guest: GuestSpec, products: Products, console_socket: Path, accelerator: Accelerator
) -> list[str]:
    """CP adds the storage, CPUs and disks, and passes the kernel's parameters privately."""
    tcg = f"tcg,thread=multi,tb-size={code_bytes(bool(guest.ipl)) // MIB}"
    options = [
        ("-display", "none"),
        ("-name", f"guest={_quoted(guest.userid)}"),
        ("-bios", str(products.bios)),
        ("-action", "panic=exit-failure"),
        ("-accel", tcg if accelerator == "tcg" else accelerator),
        ("-machine", "s390-ccw-virtio,memory-backend=ram"),
        ("-object", f"cpsim,id=cp,library={_quoted(products.assist)}"),
        ("-chardev", "cpsim-log,id=log"),
        # A socket with no client fails each write, which Linux then repeats. A hub hides that.
        ("-chardev", f"socket,id=keys,server=on,wait=off,path={_quoted(console_socket)}"),
        ("-chardev", "hub,id=con,chardevs.0=log,chardevs.1=keys"),
        ("-device", "sclpconsole,chardev=con"),
        *_device_options(guest),
        *(("-device", device) for device in guest.extra_devices),
        *_boot_options(guest, products),
    ]
    words = [word for option in options for word in option]
    return [str(products.qemu), "-nodefaults", "-no-user-config", *words]


def card_devices(guest: GuestSpec) -> list[int]:
    wanted = {NETWORK_DEVICE: guest.has_network, OUTSIDE_DEVICE: guest.outside_network}
    return [guest.free_device(device) for device, is_wanted in wanted.items() if is_wanted]


def _device_options(guest: GuestSpec) -> list[tuple[str, str]]:
    options = []
    if guest.has_network:
        number = f"{guest.free_device(NETWORK_DEVICE):04x}"
        nic = f"virtio-net-ccw,netdev=vswitch,devno=fe.0.{number},host_mtu=65520"
        options.append(("-device", f"{nic},tx=sync,{IN_CPU_THREAD}"))
    if guest.outside_network:
        number = f"{guest.free_device(OUTSIDE_DEVICE):04x}"
        options += [
            ("-netdev", "user,id=outside,net=10.0.3.0/24,ipv6=off"),
            ("-device", f"virtio-net-ccw,netdev=outside,devno=fe.0.{number},mac=52:54:0a:00:03:0f"),
        ]
    if guest.balloon:
        properties = [
            f"devno=fe.0.{guest.free_device(BALLOON_DEVICE):04x}",
            f"free-page-reporting={'on' if guest.balloon.free_page_reporting else 'off'}",
            f"guest-stats-polling-interval={guest.balloon.statistics_interval_s}",
            "deflate-on-oom=on",
            IN_CPU_THREAD,
        ]
        options.append(("-device", ",".join(["virtio-balloon-ccw", *properties])))
    return options


def _boot_options(guest: GuestSpec, products: Products) -> list[tuple[str, str]]:
    if guest.ipl:
        return []
    options = [("-kernel", str((guest.kernel or products.kernel).absolute()))]
    if guest.initrd:
        options.append(("-initrd", str(guest.initrd.absolute())))
    return options


def _all_but_the_root(guest: GuestSpec) -> str:
    root = guest.free_device(ROOT_DEVICE)
    sides = range(root), range(root + 1, 1 << 16)
    return ",".join(f"0.0.{side[0]:04x}-0.0.{side[-1]:04x}" for side in sides if side)


def _quoted(value: object) -> str:
    """In QEMU's option lists a literal comma is written twice."""
    return str(value).replace(",", ",,")
