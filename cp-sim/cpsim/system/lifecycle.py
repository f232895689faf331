"""Starting a system, finding it again from another command, and stopping it."""

import json
import os
import secrets
import shutil
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import psutil

from cpbase.errors import RunError
from cpsim.build import ensure_model, ensure_products
from cpsim.host import host_processors
from cpsim.spec import VMRM_USERID, DiskSpec, GuestSpec, SystemSpec
from cpsim.system import rundir
from cpsim.system.checks import check_system
from cpsim.system.control import SamplingClient
from cpsim.system.cp_process import END_S, CpProcess
from cpsim.system.definition import Definition, LiveDefinition, paging_directory
from cpsim.system.logs import UNNAMED_PREFIX, Logs, default_logs, last_lines, prune_logs
from cpsim.system.manifest import GuestKind, Manifest
from cpsim.system.modelled import ModelDefinition, wait_booted
from cpsim.system.readiness import READY
from cpsim.system.rundir import RunDirectory
from cpsim.system.running import BOOT_TIMEOUT_S, RunningSystem
from cpsim.system.saved_systems import plan_copies, start_copies
from cpsim.system.temporary_disks import with_temporary_disks
from cpsim.system.waiting import wait_readable, wait_until
from cpsim.types import Progress
from vmrm.control import ControlClient, ControlError
from vmrm.settings import VmrmSpec

# More at once would finish no sooner, and a starved kernel reports stalls.
BOOTS_PER_PROCESSOR = 4
# A copy's start, or a workload's, keeps one processor busy, but for short waits.
STARTS_PER_PROCESSOR = 2
MOST_OUTPUT_BYTES = 2000


@contextmanager
def start(
    spec: SystemSpec,
    *,
    name: str | None = None,
    log_directory: Path | None = None,
    wait: bool = True,
    background: bool = False,
    vmrm_waits: bool = False,
    progress: Progress = lambda text: None,
) -> Iterator[RunningSystem]:
    """Runs a system for the length of a `with` block.

    With `wait`, the guests are ready on entry. With `background`, the system goes on after a block
    that ends without an error. Logs are kept if the system has a name or a log directory, or if
    something failed. With `vmrm_waits`, the caller logs VMRM on.
    """
    directory = rundir.run_directory(
        name or f"{UNNAMED_PREFIX}{os.getpid()}-{secrets.token_hex(2)}"
    )
    check_system(spec)
    logs = Logs(log_directory.absolute()) if log_directory else default_logs(directory.path.name)
    definition = _define(spec, directory, logs)
    copies = plan_copies(spec) if wait else {}
    autolog = [g.userid for g in spec.guests if g.autolog and g.userid not in copies]
    staggered = wait and not spec.model
    at_once = BOOTS_PER_PROCESSOR * host_processors() if staggered else len(autolog)
    # A balloon that VMRM filled before a guest was saved would be in all its copies.
    starts_vmrm = spec.vmrm and not vmrm_waits
    first_users = autolog[:at_once] + ([VMRM_USERID] if starts_vmrm and not copies else [])
    failed = False
    try:
        with (
            with_temporary_disks(spec) as equipped,
            _launched(replace(definition, spec=equipped), first_users, background) as system,
        ):
            if wait:
                _boot(system, spec, autolog[:at_once], autolog[at_once:], copies, progress)
            if starts_vmrm and copies:
                system.log_on(VMRM_USERID)
            yield system
            failed = _any_user_failed(system)
    except Exception as error:
        failed = logs.cp.exists()
        if isinstance(error, RunError):
            error.args = (f"{error}\nThe logs are in {logs.path}",)
        raise
    finally:
        if not (failed or name or log_directory):
            shutil.rmtree(logs.path, ignore_errors=True)


@contextmanager
def attach(name: str) -> Iterator[RunningSystem]:
    """Connects to a system that another command started."""
    directory = rundir.run_directory(name)
    live = rundir.sweep()
    if name not in live:
        raise RunError(_not_running(name, live))
    try:
        manifest = Manifest.read(directory.manifest)
    except FileNotFoundError:
        raise RunError(f"system {name} is still starting. Try again in a moment.") from None
    try:
        with ControlClient(directory.control_socket) as control:
            yield RunningSystem(directory, manifest, control)
    except ControlError as error:
        raise RunError(f"system {name}: {error}. See {manifest.log_directory}") from error


def stop(name: str) -> bool:
    """Ends a system, even one whose CP hangs. Returns False if it was not running."""
    directory = rundir.run_directory(name)
    if name not in rundir.sweep():
        return False
    wait_until(lambda: directory.manifest.exists() or not directory.path.exists(), END_S)
    with suppress(FileNotFoundError, ProcessLookupError):
        _end_cp(Manifest.read(directory.manifest).cp_pid, directory)
    if not rundir.wait_gone(directory, END_S):
        raise RunError(
            f"the CP of system {name} has ended, but a process still holds {directory.path}. "
            "End the command that started the system."
        )
    return True


def stop_orphan(name: str) -> bool:
    """Ends a system whose run directory was deleted under it. Returns False if there is none."""
    directory = rundir.run_directory(name)
    orphans = [pid for pid in psutil.pids() if _is_cp_of(pid, directory)]
    for pid in orphans:
        with suppress(ProcessLookupError):
            _end_cp(pid, directory)
    return bool(orphans)


def _define(spec: SystemSpec, directory: RunDirectory, logs: Logs) -> Definition:
    if spec.model:
        program, _ = ensure_model()
        return ModelDefinition(spec, directory, logs, program)
    products = ensure_products()
    return LiveDefinition(spec, directory, logs, products.cp, products)


@contextmanager
def _launched(
    definition: Definition, autolog: Sequence[str], background: bool
) -> Iterator[RunningSystem]:
    directory, logs = definition.directory, definition.logs
    with ExitStack() as cleanup:
        removal = cleanup.enter_context(ExitStack())
        lock = rundir.claim(directory, cleanup)
        removal.callback(rundir.wait_gone, directory, rundir.ENDING_S)
        _prepare_files(definition)
        unnamed = {disk.descriptor for disk in definition.images() if disk.descriptor is not None}
        directory.vmrm_settings.write_text((definition.spec.vmrm or VmrmSpec(())).to_json())
        directory.definition.write_text(json.dumps(definition.document(autolog), indent=1))
        cp = CpProcess(definition.program, directory.definition, logs.cp, [lock, *unnamed])
        cleanup.enter_context(closing(cp))
        cp.wait_listening()
        guests = {
            guest.userid: GuestKind.of(guest, definition.spec) for guest in definition.spec.guests
        }
        writers = [
            guest.userid
            for guest in definition.spec.guests
            if any(disk.writable and disk.is_kept for disk in guest.disks)
        ]
        manifest = Manifest(cp.pid, str(logs.path), guests, writers)
        manifest.write(directory.manifest)
        try:
            control = cleanup.enter_context(SamplingClient(directory.control_socket))
            yield RunningSystem(directory, manifest, control)
        except ControlError as error:
            raise RunError(cp.obituary()) from error
        if background:
            cp.release()
            removal.pop_all()


def _prepare_files(definition: Definition) -> None:
    spec = definition.spec
    _leave_host_cache(definition.images())
    paging_directory(spec).mkdir(parents=True, exist_ok=True)
    prune_logs(rundir.sweep())
    definition.logs.begin([VMRM_USERID, *(guest.userid for guest in spec.guests)])


def _leave_host_cache(disks: Sequence[DiskSpec]) -> None:
    """Whatever made an image left it in the host's page cache, where no CP would account for it."""
    for path in {layer.path for disk in disks for layer in disk.layers}:
        with path.open("rb") as image:
            if os.fstat(image.fileno()).st_blocks:
                os.fdatasync(image.fileno())
                os.posix_fadvise(image.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _boot(
    system: RunningSystem,
    spec: SystemSpec,
    begun: Sequence[str],
    queued: Sequence[str],
    copies: dict[str, str],
    progress: Progress,
) -> None:
    # Nothing is measured during boot, so modelled disk time would only keep the user waiting.
    system.control.set_disk_delay(False)
    if spec.model:
        wait_booted(system)
    else:
        pool = ThreadPoolExecutor(STARTS_PER_PROCESSOR * host_processors())
        try:
            ready = chain(system.booting(begun, queued), start_copies(system, copies, pool))
            total = len(begun) + len(queued) + len(copies)
            for number, userid in enumerate(ready, start=1):
                progress(
                    f"{userid} {system.boot_outcomes.get(userid, READY)} ({number} of {total})"
                )
            loaded = [guest for guest in spec.guests if guest.autolog and guest.startup]
            list(pool.map(partial(_start_workload, system), loaded))
        finally:
            # After a failure, those that are under way end with the system.
            pool.shutdown(wait=False, cancel_futures=True)
    system.control.set_disk_delay(spec.devices.delay)


def _start_workload(system: RunningSystem, guest: GuestSpec) -> None:
    if guest.ipl and not system.has_agent(guest.userid):
        raise RunError(
            f"{guest.userid} cannot start its workload, because no exec agent answers on its disk. "
            "Install the one that `cpsim image kit` packs."
            + last_lines(system.logs.console(guest.userid))
        )
    done = system.execute(guest.userid, guest.startup, BOOT_TIMEOUT_S)
    if done.status:
        output = (done.stdout + done.stderr)[-MOST_OUTPUT_BYTES:].decode(errors="replace")
        raise RunError(f"{guest.userid} could not start its workload: {output.strip()}")


def _any_user_failed(system: RunningSystem) -> bool:
    try:
        return any(user["ended"] and user["ended"]["failed"] for user in system.sample()["users"])
    except ControlError:
        return True


def _not_running(name: str, live: Sequence[str]) -> str:
    message = f"system {name} is not running. Start it with `cpsim up FILE`"
    if live:
        message += f", or choose one with --system: {', '.join(live)}"
    log = default_logs(name).cp
    return message + (f". Its last log is {log}" if log.exists() else ".")


def _is_cp_of(pid: int, directory: RunDirectory) -> bool:
    try:
        return psutil.Process(pid).cmdline()[1:3] == [str(directory.definition), "--lifeline"]
    except psutil.Error:
        return False


def _end_cp(pid: int, directory: RunDirectory) -> None:
    process = os.pidfd_open(pid)
    try:
        # If CP has died, its number may be another process's by now.
        if not _is_cp_of(pid, directory):
            return
        for number in (signal.SIGTERM, signal.SIGKILL):
            signal.pidfd_send_signal(process, number)
            if wait_readable(process, END_S / 2):
                return
    finally:
        os.close(process)
