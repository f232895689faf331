"""The tuned baseline: unpatched QEMU on a tap device with offload, in a private network."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cpbase.errors import RunError
from cpsim.benchmark import tap_host
from cpsim.benchmark.plain_qemu import PlainQemu, plain_qemu
from cpsim.benchmark.plan import Plan
from cpsim.benchmark.rounds import Subject
from cpsim.spec import GuestSpec
from cpsim.system import agent
from cpsim.system.definition import AGENT_PORT, HTTP_PORT, SSH_PORT
from cpsim.system.readiness import LONGEST_PROBE_S

NAME = "the tuned baseline"


@dataclass(frozen=True)
class TunedGuest:
    qemu: PlainQemu
    agent_socket: Path
    ssh_socket: Path
    web_server: Subject

    def wait_ready(self) -> None:
        self.qemu.wait_for(lambda: agent.answers(self.agent_socket, LONGEST_PROBE_S))


@contextmanager
def started(plan: Plan, guest: GuestSpec) -> Iterator[TunedGuest]:
    """The guest has only begun to boot."""
    with tempfile.TemporaryDirectory(prefix="cpsim-bench-") as directory:
        agent_socket, ssh_socket = Path(directory, "agent"), Path(directory, "ssh")
        with _network(f"{agent_socket}={AGENT_PORT}", f"{ssh_socket}={SSH_PORT}") as (tap, pid):
            # QEMU finds that the device takes virtio's header, which is what vnet_hdr=on asks for.
            network = f"tap,fd={tap}", f"host_mtu={tap_host.MTU}"
            with plain_qemu(plan, guest, *network, descriptors=[tap]) as qemu:
                addresses = {guest.userid: f"{tap_host.GUEST_ADDRESS}:{HTTP_PORT}"}
                server = Subject(NAME, plan, addresses, [qemu.pid], partial(_join_network, pid))
                yield TunedGuest(qemu, agent_socket, ssh_socket, server)


@contextmanager
def _network(*forwards: str) -> Iterator[tuple[int, int]]:
    """The tap device's descriptor, and the process whose namespaces it is in."""
    ours, theirs = socket.socketpair()
    argv = [sys.executable, "-IS", tap_host.__file__, *forwards]
    with (
        subprocess.Popen(
            argv, stdin=theirs.fileno(), stderr=subprocess.PIPE, process_group=0
        ) as process,
        ours,
    ):
        theirs.close()
        descriptors = socket.recv_fds(ours, 1, 1)[1]
        if not descriptors:
            cause = process.communicate()[1].decode(errors="replace").strip()
            raise RunError(
                f"{NAME} needs user namespaces and access to /dev/net/tun: {cause}. "
                "With --only, the other figures can be measured without."
            )
        try:
            yield descriptors[0], process.pid
        finally:
            os.close(descriptors[0])


def _join_network(pid: int) -> None:
    namespaces = tap_host.CLONE_NEWUSER | tap_host.CLONE_NEWNET
    tap_host.checked_libc("setns", os.pidfd_open(pid), namespaces)
