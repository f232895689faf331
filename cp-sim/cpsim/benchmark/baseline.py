"""The baseline: the same guest on unpatched QEMU, with its default user networking."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from cpbase.errors import RunError
from cpsim.benchmark.plan import Plan
from cpsim.benchmark.rounds import POLL_S, Subject
from cpsim.build import host_program
from cpsim.experiment.engines import checked, prepared
from cpsim.spec import GuestSpec
from cpsim.system.definition import HTTP_PORT
from cpsim.system.logs import last_lines
from cpsim.system.qemu import all_disks, kernel_parameters
from cpsim.system.running import BOOT_TIMEOUT_S

BOOTS_AT_ONCE = 2
CONSOLE = "console"
# The end of linux-guest/rootfs/overlay/etc/init.d/boot. A connection made before it would stall.
READY = b" is ready"
FORWARDED_PORT = re.compile(rb"HOST_FORWARD\]\s+\d+\s+127\.0\.0\.1\s+(\d+)")


def qemu_argv(plan: Plan, guest: GuestSpec) -> list[str]:
    """The console goes to a file in the working directory."""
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
        ("-netdev", f"user,id=net,hostfwd=tcp:127.0.0.1:0-:{HTTP_PORT}"),
        ("-kernel", str(plan.products.kernel)),
        ("-append", kernel_parameters(guest)),
    ]
    for disk in all_disks(guest, plan.products):
        number = f"{disk.device:04x}"
        image = {"driver": "file", "filename": str(disk.path), "read-only": True}
        options += [
            ("-blockdev", json.dumps(image | {"node-name": f"d{number}"})),
            ("-device", f"virtio-blk-ccw,drive=d{number},devno=fe.0.{number}"),
        ]
    options.append(("-device", "virtio-net-ccw,netdev=net"))
    words = [word for option in options for word in option]
    # Like CP's guests, this one must not outlive us, however we end.
    mortal = [str(host_program("setpriv")), "--pdeathsig", "KILL"]
    return [*mortal, str(plan.baseline_qemu), "-nodefaults", "-no-user-config", *words]


class Baseline:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._experiment = plan.one_guest()
        (self._guest,) = prepared(checked(self._experiment)).guests

    @contextmanager
    def serving(self) -> Iterator[Subject]:
        """Boots a guest, up to its first correct response."""
        with tempfile.TemporaryDirectory(prefix="cpsim-bench-") as directory:
            console, output = Path(directory, CONSOLE), Path(directory, "output")
            console.touch()
            argv = qemu_argv(self._plan, self._guest)
            with (
                output.open("wb") as log,
                subprocess.Popen(
                    argv,
                    bufsize=0,
                    cwd=directory,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    process_group=0,
                ) as qemu,
            ):
                try:
                    addresses = {self._guest.userid: _wait_for_apache(qemu, console, output)}
                    subject = Subject("the baseline", self._plan, addresses, [qemu.pid])
                    subject.fetch_each(self._experiment, files=1)
                    yield subject
                finally:
                    qemu.kill()

    @contextmanager
    def primed(self) -> Iterator[Subject]:
        with self.serving() as subject:
            subject.fetch_each(self._experiment, self._plan.cached_files)
            yield subject

    def boots_s(self, count: int) -> float:
        """The time for that many boots, each stopped as soon as it has served."""
        began = time.monotonic()
        with ThreadPoolExecutor(BOOTS_AT_ONCE) as pool:
            list(pool.map(self._boot, range(count)))
        return time.monotonic() - began

    def _boot(self, _number: int) -> None:
        with self.serving():
            pass


def _wait_for_apache(qemu: "subprocess.Popen[bytes]", console: Path, output: Path) -> str:
    """Returns the address. The host chose its port, so that it is nobody else's."""
    assert qemu.stdin
    with suppress(BrokenPipeError):
        qemu.stdin.write(b"info usernet\n")
    deadline = time.monotonic() + BOOT_TIMEOUT_S
    while qemu.poll() is None and time.monotonic() < deadline:
        if READY in console.read_bytes() and (port := FORWARDED_PORT.search(output.read_bytes())):
            return f"127.0.0.1:{int(port[1])}"
        time.sleep(2 * POLL_S)
    raise RunError(f"the baseline's guest did not boot{last_lines(console)}{last_lines(output)}")
