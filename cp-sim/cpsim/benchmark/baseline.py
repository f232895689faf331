"""The baselines' web server: one of the experiment's, on unpatched QEMU."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from cpsim.benchmark import tuned
from cpsim.benchmark.plain_qemu import PlainQemu, plain_qemu
from cpsim.benchmark.plan import Plan
from cpsim.benchmark.rounds import Subject
from cpsim.experiment.engines import checked, prepared
from cpsim.system.definition import HTTP_PORT

BOOTS_AT_ONCE = 2
# The end of linux-guest/rootfs/overlay/etc/init.d/boot. A connection made before it would stall.
READY = b" is ready"
USER_NETWORK = f"user,hostfwd=tcp:127.0.0.1:0-:{HTTP_PORT}"
FORWARDED_PORT = re.compile(rb"HOST_FORWARD\]\s+\d+\s+127\.0\.0\.1\s+(\d+)")


class Baseline:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._experiment = plan.one_guest()
        (self._guest,) = prepared(checked(self._experiment)).guests

    @contextmanager
    def serving(self) -> Iterator[Subject]:
        """Boots a guest with default user networking, up to its first correct response."""
        with plain_qemu(self._plan, self._guest, USER_NETWORK) as qemu:
            addresses = {self._guest.userid: _wait_for_apache(qemu)}
            subject = Subject("the baseline", self._plan, addresses, [qemu.pid])
            subject.fetch_each(self._experiment, files=1)
            yield subject

    @contextmanager
    def primed(self) -> Iterator[Subject]:
        with self.serving() as subject:
            subject.fetch_each(self._experiment, self._plan.cached_files)
            yield subject

    @contextmanager
    def tuned_and_primed(self) -> Iterator[Subject]:
        with tuned.started(self._plan, self._guest) as guest:
            guest.wait_ready()
            guest.web_server.fetch_each(self._experiment, self._plan.cached_files)
            yield guest.web_server

    def boots_s(self, count: int) -> float:
        """The time for that many boots, each stopped as soon as it has served."""
        began = time.monotonic()
        with ThreadPoolExecutor(BOOTS_AT_ONCE) as pool:
            list(pool.map(self._boot, range(count)))
        return time.monotonic() - began

    def _boot(self, _number: int) -> None:
        with self.serving():
            pass


def _wait_for_apache(qemu: PlainQemu) -> str:
    """Returns the address. The host chose its port, so that it is nobody else's."""
    assert qemu.process.stdin
    with suppress(BrokenPipeError):
        qemu.process.stdin.write(b"info usernet\n")
    qemu.wait_for(lambda: READY in qemu.console.read_bytes())
    port = qemu.wait_for(lambda: FORWARDED_PORT.search(qemu.output.read_bytes()))
    return f"127.0.0.1:{int(port[1])}"
