"""The live engine: real guests under CP, loaded by `cpsim-load` on the host."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from cpsim import system
from cpsim.build import ensure_products
from cpsim.config.experiment import Experiment, Model
from cpsim.config.units import MIB
from cpsim.config.workload import Workload
from cpsim.errors import RunError
from cpsim.experiment.clients import generate_load
from cpsim.experiment.engine import Bench, Clients, Stage
from cpsim.experiment.live.memory_peak import MemoryPeak
from cpsim.experiment.live.priming import prime_in_guests
from cpsim.experiment.system import check_experiment, system_spec
from cpsim.experiment.webdisk import file_checksums
from cpsim.system import agent
from cpsim.system.checks import FIXED_OVERHEAD_BYTES, GUEST_OVERHEAD_BYTES
from cpsim.system.host import host_processors, processor_ticks
from cpsim.system.host_memory import HostMemory, storage_bytes
from cpsim.types import Json, Progress

ASK_GUEST_TIMEOUT_S = 10.0
# The time stamp tells the kernel's lines from what a user's command prints.
KERNEL_COMPLAINT = re.compile(
    rb"\[ *\d+\.\d+\] (.*(?:WARNING:|BUG:|kernel BUG|Oops|Kernel panic).*)"
)


class LiveEngine:
    def check(self, experiment: Experiment) -> None:
        check_experiment(experiment)

    def ignored(self, experiment: Experiment) -> list[str]:
        usual = Model().scaled_to(experiment.system.storage)
        keys = (key for key, value in usual if getattr(experiment.model, key) != value)
        return [f"model.{key} has an effect only with --engine model" for key in keys]

    @contextmanager
    def start(
        self, experiment: Experiment, log_directory: Path | None, progress: Progress
    ) -> Iterator[Bench]:
        spec = system_spec(experiment)
        with system.start(
            spec, log_directory=log_directory, progress=progress, vmrm_waits=True
        ) as running:
            bench = LiveBench(experiment, running)
            with bench.memory.following():
                yield bench


class LiveBench:
    priming_tick_s = 0.5
    is_virtual = False

    def __init__(self, experiment: Experiment, running: system.RunningSystem) -> None:
        products = ensure_products()
        self._experiment = experiment
        self._running = running
        self.memory = MemoryPeak(running)
        self._load = products.load
        self.control = running.control
        self.decisions_log = running.decisions_log
        self.versions = products.versions

    def clients(self, stage: Stage) -> AbstractContextManager[Clients]:
        experiment, userids = self._experiment, self._experiment.userids
        if (
            stage == "prime"
            and experiment.run.prime == "guest"
            and (workload := _same_files(experiment))
        ):
            agents = {userid: self._running.directory.agent_socket(userid) for userid in userids}
            return prime_in_guests(agents, workload.files, workload.file_size, experiment.run.seed)
        sockets = {userid: self._running.http_socket(userid) for userid in userids}
        return generate_load(self._load, experiment, sockets, file_checksums, stage)

    def answers(self, userid: str) -> bool:
        return agent.answers(self._running.directory.agent_socket(userid), ASK_GUEST_TIMEOUT_S)

    def kernel_complaint(self, userid: str) -> str | None:
        found = KERNEL_COMPLAINT.search(self._running.logs.console_output(userid))
        return found[1].decode(errors="replace").strip() if found else None

    def balloon_pages(self, userid: str) -> int | None:
        argv = ["cat", "/proc/sys/vm/cmm_pages"]
        try:
            return int(self._running.execute(userid, argv, ASK_GUEST_TIMEOUT_S).stdout)
        except (RunError, ValueError):
            return None

    def host_storage_bytes(self) -> int | None:
        return storage_bytes(self._running.cp_pid)

    def watch_host(self) -> Callable[[], Json | None]:
        self.memory.stop()  # Its readings would disturb the measurement.
        memory_before = self.memory.read()
        busy_before, total_before = processor_ticks()

        def figures() -> Json:
            busy, total = processor_ticks()
            share = (busy - busy_before) / max(1, total - total_before)
            memory = max(memory_before, self.memory.read(), key=lambda m: m.total_bytes)
            return {
                "processors": host_processors(),
                "cpu_busy": round(share, 3),
                **self._describe_memory(memory),
            }

        return figures

    def _describe_memory(self, memory: HostMemory) -> Json:
        tiers, servers = self._experiment.system, len(self._experiment.userids)
        overhead = FIXED_OVERHEAD_BYTES + servers * GUEST_OVERHEAD_BYTES
        sizes = {
            "memory_mib": memory.total_bytes,
            "peak_memory_mib": self.memory.peak_bytes,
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
    return workloads[0] if len(file_sets) == 1 and workloads[0].kind == "apache" else None
