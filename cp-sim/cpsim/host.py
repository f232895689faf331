"""What the machine offers, KVM included, how busy it is, and what our processes take."""

import fcntl
import os
import platform
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from cpbase.errors import RunError
from cpsim.project import IS_S390X

# From linux/kvm.h, with the patch in cp-sim/kvm.
_KVM_CHECK_EXTENSION, _KVM_CAP_S390_USER_PAGING = 0xAE03, 0x4350


def is_emulated() -> bool:
    """Whether this s390x machine is Hercules or QEMU, by the maker that it names."""
    makers = ("HRC", "QEMU")
    return IS_S390X and any(
        line.split()[:2] == ["Manufacturer:", maker]
        for line in Path("/proc/sysinfo").read_text(errors="replace").splitlines()
        for maker in makers
    )


def kvm_has_patch() -> bool:
    """Whether ESSA, DIAGNOSE X'10' and faults reach CP. Ask `kvm_problem` first."""
    with Path("/dev/kvm").open("r+b", buffering=0) as kvm:
        return bool(fcntl.ioctl(kvm, _KVM_CHECK_EXTENSION, _KVM_CAP_S390_USER_PAGING))


def kvm_problem() -> str | None:
    """Why CP's guests cannot run under KVM here in any mode, and what to do."""
    if not IS_S390X:
        return (
            f"KVM runs s390x guests only on s390x, and this is {platform.machine()}; "
            "use `cpsim kvm-host` for an emulated one"
        )
    try:
        is_patched = kvm_has_patch()
    except OSError as error:
        return f"/dev/kvm cannot be used ({error.strerror}); load the kvm module, or join its group"
    if _vm_setting("allocate_pgste") == "0":
        return "QEMU would get no page tables for KVM; run `sysctl vm.allocate_pgste=1`"
    if is_patched:
        return None
    if (userfaultfd := _vm_setting("unprivileged_userfaultfd")) is None:
        return "this kernel has neither cpsim's KVM patches nor userfaultfd, so CP could not page"
    if userfaultfd == "0" and os.geteuid() != 0:
        return (
            "CP needs userfaultfd on a kernel without cpsim's KVM patches; "
            "run `sysctl vm.unprivileged_userfaultfd=1`"
        )
    return None


def _vm_setting(name: str) -> str | None:
    setting = Path("/proc/sys/vm", name)
    return setting.read_text().strip() if setting.exists() else None


def host_processors() -> int:
    return len(os.sched_getaffinity(0))


def processor_seconds() -> tuple[float, float]:
    """The busy and the whole time of the processors that we may run on."""
    allowed = os.sched_getaffinity(0)
    ours = [
        times for number, times in enumerate(psutil.cpu_times(percpu=True)) if number in allowed
    ]
    # The time of virtual machines is in `user` and `nice` already.
    whole = sum(sum(times) - times.guest - times.guest_nice for times in ours)
    return whole - sum(times.idle + times.iowait for times in ours), whole


def host_memory_limit() -> int:
    """The machine's memory, or the limit of our control group if that is less."""
    limits = [psutil.virtual_memory().total]
    groups = Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        if line.startswith("0::/"):
            group = Path(line.removeprefix("0::/"))
            files = [Path("/sys/fs/cgroup", g, "memory.max") for g in (group, *group.parents)]
            texts = [file.read_text().strip() for file in files if file.exists()]
            limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)


def family(pid: int) -> list[int]:
    """The process and all its descendants."""
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


def cpu_s(pids: Iterable[int]) -> float:
    """User and system time of all their threads, past and present."""
    try:
        # Python lacks clock_getcpuclockid, and this is what it computes.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)
    except OSError:
        raise RunError("a process ended while it was being measured") from None


def first_thread_cpu_s(pid: int) -> float:
    """Nothing for a process that has ended."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    except OSError:
        return 0.0


def status_bytes(pid: int, field: str) -> int:
    """A size in the process's status, such as `VmPTE`."""
    lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))
