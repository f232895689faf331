"""The live engine: real guests under CP, loaded by `cpsim-load` on the host."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import psutil

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim import system
from cpsim.build import rust
from cpsim.config.experiment import Experiment
from cpsim.config.workload import Workload
from cpsim.experiment.clients import generate_load
from cpsim.experiment.live.priming import prime_in_guests
from cpsim.experiment.testbed import Clients, Stage, Testbed
from cpsim.experiment.webdisk import file_checksums
from cpsim.host import first_thread_cpu_s, host_processors, is_emulated, processor_seconds
from cpsim.results.schema import Host
from cpsim.system import agent
from cpsim.system.checks import overhead_bytes
from cpsim.system.host_memory import HostMemory, storage_bytes
from cpsim.system.manifest import GuestKind
from cpsim.types import Json
from vmrm.control import ControlError

ASK_GUEST_TIMEOUT_S = 10.0
# A reading of 64 guests costs about a second of processor time.
READ_MEMORY_EVERY_S = 20.0
KERNEL_TROUBLE = "WARNING:|BUG:|kernel BUG|Oops|Kernel panic"
# The time stamp tells the kernel's lines from what a user's command prints.
KERNEL_COMPLAINT = re.compile(rf"\[ *\d+\.\d+\] (.*(?:{KERNEL_TROUBLE}).*)".encode())


class LiveTestbed(Testbed):
    priming_tick_s = 0.5
    is_virtual = False

    def __init__(self, experiment: Experiment, running: system.RunningSystem) -> None:
        super().__init__(experiment, running)
        self._peak_bytes = 0
        self._stops_following = threading.Event()
        self._follower = threading.Thread(target=self._follow_memory, daemon=True)

    @contextmanager
    def following_memory(self) -> Iterator[None]:
        """Looks for its peak in the background, until the block ends or measuring begins."""
        self._follower.start()
        try:
            yield
        finally:
            self._stop_following()

    def clients(self, stage: Stage) -> AbstractContextManager[Clients]:
        experiment, userids = self._experiment, self._experiment.userids
        if (
            stage == "prime"
            and experiment.run.prime == "guest"
            and (workload := _same_files(experiment))
        ):
            agents = {userid: self.running.directory.agent_socket(userid) for userid in userids}
            from_disk = [id for id in userids if self.running.guests[id] is GuestKind.FROM_DISK]
            files = workload.files, workload.file_size
            return prime_in_guests(agents, *files, experiment.run.seed, from_disk)
        sockets = {userid: self.running.http_socket(userid) for userid in userids}
        # The one beside CP matches it, whatever has been built since.
        program = Path(psutil.Process(self.running.cp_pid).exe()).with_name(rust.LOAD)
        return generate_load(program, experiment, sockets, file_checksums, stage)

    def answers(self, userid: str) -> bool:
        return agent.answers(self.running.directory.agent_socket(userid), ASK_GUEST_TIMEOUT_S)

    def kernel_complaint(self, userid: str) -> str | None:
        found = KERNEL_COMPLAINT.search(self.running.logs.console_output(userid))
        return found[1].decode(errors="replace").strip() if found else None

    def balloon_pages(self, userid: str) -> int | None:
        argv = ["cat", "/proc/sys/vm/cmm_pages"]
        try:
            return int(self.running.execute(userid, argv, ASK_GUEST_TIMEOUT_S).stdout)
        except (RunError, ValueError):
            return None

    def host_storage_bytes(self) -> int | None:
        return storage_bytes(self.running.cp_pid)

    def watch_host(self) -> Callable[[], Host]:
        self._stop_following()  # Its readings would disturb the measurement.
        memory_before = self._read_memory()
        busy_before, total_before = processor_seconds()
        # A QEMU's first thread runs its devices and timers, and none of the guest's instructions.
        users = self.control.sample()["users"]
        emulators = [user["pid"] for user in users if user["guest"] and user["pid"]]
        devices_before = sum(map(first_thread_cpu_s, emulators))

        def figures() -> Host:
            busy, total = processor_seconds()
            devices_s = max(0.0, sum(map(first_thread_cpu_s, emulators)) - devices_before)
            share = (busy - busy_before) / max(0.01, total - total_before)
            memory = max(memory_before, self._read_memory(), key=lambda m: m.total_bytes)
            sizes = self._describe_memory(memory)
            return Host(
                processors=host_processors(),
                emulated=is_emulated(),
                cpu_busy=round(share, 3),
                device_cpu_s=round(devices_s, 4),
                **sizes,
            )

        return figures

    def _read_memory(self) -> HostMemory:
        memory = self.running.host_memory()
        self._peak_bytes = max(self._peak_bytes, memory.total_bytes)
        return memory

    def _follow_memory(self) -> None:
        with suppress(ControlError):  # The run itself reports a CP that has ended.
            while not self._stops_following.wait(READ_MEMORY_EVERY_S):
                self._read_memory()

    def _stop_following(self) -> None:
        self._stops_following.set()
        if self._follower.is_alive():
            self._follower.join()

    def _describe_memory(self, memory: HostMemory) -> Json:
        tiers, kinds = self._experiment.system, self.running.guests
        overhead = overhead_bytes(
            kinds[userid] is GuestKind.FROM_DISK for userid in self._experiment.userids
        )
        sizes = {
            "memory_mib": memory.total_bytes,
            "peak_memory_mib": self._peak_bytes,
            "memory_bound_mib": tiers.storage + tiers.xstor + overhead,
            "process_mib": memory.process_bytes,
            "shared_mib": memory.shared_bytes,
            "page_cache_mib": memory.page_cache_bytes,
        }
        return {name: round(size / MIB, 1) for name, size in sizes.items()}


def _same_files(experiment: Experiment) -> Workload | None:
    """A workload with the files that all servers serve, if they are all Apache and agree."""
    workloads = [group.workload for group in experiment.server_groups()]
    file_sets = {(each.kind, each.files, each.file_size) for each in workloads}
    return workloads[0] if len(file_sets) == 1 and workloads[0].work.has_web_disk else None
