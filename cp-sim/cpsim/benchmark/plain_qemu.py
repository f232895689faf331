"""One of cpsim's guests on unpatched QEMU, with no CP."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from cpbase.errors import RunError
from cpsim.benchmark.plan import Plan
from cpsim.benchmark.rounds import POLL_S
from cpsim.build import host_program
from cpsim.disk_image import DiskImage
from cpsim.spec import GuestSpec
from cpsim.system.logs import last_lines
from cpsim.system.qemu import all_disks, kernel_parameters
from cpsim.system.running import BOOT_TIMEOUT_S

CONSOLE = "console"

T = TypeVar("T")


@dataclass(frozen=True)
class PlainQemu:
    """Its monitor reads the process's standard input, and writes to `output`."""

    process: "subprocess.Popen[bytes]"
    console: Path
    output: Path

    @property
    def pid(self) -> int:
        return self.process.pid

    def wait_for(self, sign_of_life: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + BOOT_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            if found := sign_of_life():
                return found
            time.sleep(2 * POLL_S)
        logs = last_lines(self.console) + last_lines(self.output)
        raise RunError(f"the baseline's guest did not boot{logs}")


@contextmanager
def plain_qemu(
    plan: Plan, guest: GuestSpec, netdev: str, *card: str, descriptors: Sequence[int] = ()
) -> Iterator[PlainQemu]:
    """`card` has the properties of the network card."""
    with tempfile.TemporaryDirectory(prefix="cpsim-bench-") as directory:
        console, output = Path(directory, CONSOLE), Path(directory, "output")
        console.touch()
        with (
            output.open("wb") as log,
            subprocess.Popen(
                _argv(plan, guest, netdev, card),
                bufsize=0,
                cwd=directory,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=descriptors,
                process_group=0,
            ) as process,
        ):
            try:
                yield PlainQemu(process, console, output)
            finally:
                process.kill()


def _argv(plan: Plan, guest: GuestSpec, netdev: str, card: Sequence[str]) -> list[str]:
    options = [
        ("-display", "none"),
        ("-monitor", "stdio"),
        ("-bios", str(plan.products.bios)),
        ("-machine", "s390-ccw-virtio"),
        ("-accel", "tcg"),
        # With room for one CPU only, TCG's compare-and-swap is not atomic, and guests stall.
        ("-smp", f"{guest.cpus},maxcpus={max(guest.cpus, 2)}"),
        ("-m", f"{guest.storage_bytes}B"),
        ("-chardev", f"file,id=con,path={CONSOLE}"),
        ("-device", "sclpconsole,chardev=con"),
        ("-netdev", f"{netdev},id=net"),
        *_disk_options(plan, guest),
        ("-device", ",".join(["virtio-net-ccw,netdev=net", *card])),
    ]
    if not guest.ipl:
        options += [("-kernel", str(plan.products.kernel)), ("-append", kernel_parameters(guest))]
    words = [word for option in options for word in option]
    # Like CP's guests, this one must not outlive us, however we end.
    mortal = [str(host_program("setpriv")), "--pdeathsig", "KILL"]
    return [*mortal, str(plan.baseline_qemu), "-nodefaults", "-no-user-config", *words]


def _disk_options(plan: Plan, guest: GuestSpec) -> Iterator[tuple[str, str]]:
    def device(number: int) -> tuple[str, str]:
        boots = ",bootindex=1" * bool(guest.ipl and guest.ipl.device == number)
        return "-device", f"virtio-blk-ccw,drive=d{number:04x},devno=fe.0.{number:04x}{boots}"

    for disk in all_disks(guest, plan.products):
        image = {"driver": "file", "filename": str(disk.path), "read-only": True}
        yield "-blockdev", json.dumps(image | {"node-name": f"d{disk.device:04x}"})
        yield device(disk.device)
    for copy in guest.temporary_disks:
        if isinstance(copy.base, DiskImage):
            file = str(copy.base.path).replace(",", ",,")
            yield "-drive", f"if=none,id=d{copy.device:04x},format=raw,snapshot=on,file={file}"
            yield device(copy.device)
