"""A torture run: a system far too small for its guests, under a CP that discards all it may."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim.build import cache_directory, ensure_products, recipes
from cpsim.build.choices import Choices
from cpsim.build.products import parts
from cpsim.config.guests.cooperation import in_mode
from cpsim.config.guests.notes import Notes
from cpsim.config.modes import Mode
from cpsim.image.debian import FileSystem
from cpsim.spec import Accelerator, DeviceModel, DiskSpec, GuestSpec, Level, SystemSpec
from cpsim.system import RunningSystem, start
from cpsim.torture import disks, mechanisms
from cpsim.torture.guest import POLL_S, READ_ONLY_DEVICE, WRITABLE_DEVICE, GuestDriver
from cpsim.torture.report import Failure, Report
from cpsim.types import Progress

Injection = Literal["drop-stable"]

USERIDS = ("LINUX01", "LINUX02")
LONGEST_ROUND_S = 240.0
PROGRESS_S = 10.0
GRACE_S = 5.0
# In each guest: a run that ended before the guests got going would prove nothing.
MIN_OPERATIONS = 100
# How much longer than asked a run waits for each mechanism to act.
EVIDENCE_PATIENCE_S = 60.0
# Paging begins once the witness pages have come back; see witness.c in the guest program.
BOOT_STORAGE_MIB = 256
STORAGE_MIB = 48


class _KeepLogsError(Exception):
    """A system keeps its logs if its block ends with an error."""


def torture(
    seconds: float,
    seed: int,
    inject: Injection | None,
    progress: Progress,
    mode: Mode = mechanisms.DEFAULT_MODE,
    file_system: FileSystem = "ext4",
    level: Level = "5.4",
    accelerator: Accelerator = "tcg",
) -> Report:
    mechanisms.check_mode(mode)
    report = Report(seed, inject, mode)
    # A build that fails is no finding of ours, so it must not end up in the report.
    ensure_products()
    kernel = _kernel_for(file_system)
    make_system = partial(_make_system, level, accelerator, mode, seed, inject, file_system, kernel)
    try:
        with _started(make_system, progress) as (system, images):
            _drive(system, images, seconds, report, progress)
            if not report.passed:
                report.logs = str(system.logs.path)
                raise _KeepLogsError
    except _KeepLogsError:
        pass
    except RunError as error:
        report.failures.append(Failure("error", "CP", str(error)))
    return report


def _kernel_for(file_system: FileSystem) -> Path | None:
    """The built one has no XFS. A user's own may."""
    if file_system == "ext4" or parts()["kernel"].ready_made():
        return None
    return recipes.distribution_kernel(Choices.load()).ensure().directory / "kernel"


@contextmanager
def _started(
    make_system: Callable[[Path], SystemSpec], progress: Progress
) -> Iterator[tuple[RunningSystem, Mapping[str, BinaryIO]]]:
    """CP holds the images open, so they are deleted early: even SIGKILL then leaves none."""
    cache_directory().mkdir(parents=True, exist_ok=True)
    with ExitStack() as running:
        with tempfile.TemporaryDirectory(prefix="torture-", dir=cache_directory()) as directory:
            spec = make_system(Path(directory))
            system = running.enter_context(start(spec, progress=progress))
            images = {
                guest.userid: running.enter_context(guest.disks[-1].path.open("rb", buffering=0))
                for guest in spec.guests
            }
        yield system, images


def _make_system(
    level: Level,
    accelerator: Accelerator,
    mode: Mode,
    seed: int,
    inject: Injection | None,
    file_system: FileSystem,
    kernel: Path | None,
    directory: Path,
) -> SystemSpec:
    shared = DiskSpec(READ_ONLY_DEVICE, directory / "shared.img")
    disks.make_read_only_disk(shared.path)
    guests = []
    for userid in USERIDS:
        own = DiskSpec(WRITABLE_DEVICE, directory / f"{userid}.img", writable=True)
        disks.make_writable_disk(own.path, file_system)
        parameters = mechanisms.kernel_parameters(mode)
        guest = GuestSpec(
            userid, 128 * MIB, cpus=2, kernel=kernel, parameters=parameters, disks=(shared, own)
        )
        guests.append(in_mode(guest, mode, Notes()))
    return SystemSpec(
        storage_bytes=BOOT_STORAGE_MIB * MIB,
        level=level,
        accelerator=accelerator,
        xstor_bytes=12 * MIB if level == "5.4" else 0,
        paging_bytes=512 * MIB,
        guests=tuple(guests),
        discard="eager",
        seed=seed,
        inject=inject,
        # Waiting for modelled disks would only mean fewer discards a second.
        devices=DeviceModel(delay=False),
    )


def _drive(
    system: RunningSystem,
    images: Mapping[str, BinaryIO],
    seconds: float,
    report: Report,
    progress: Progress,
) -> None:
    over = threading.Event()
    round_s = min(seconds / 2, LONGEST_ROUND_S)
    drivers = [
        GuestDriver(system.name, userid, images[userid], report.mode, report.seed, round_s, over)
        for userid in USERIDS
    ]
    began = time.monotonic()

    def run_until(is_done: Callable[[], bool]) -> bool:
        """False if the run failed first."""
        while not over.wait(POLL_S) and not any(driver.has_stalled() for driver in drivers):
            before_s, report.seconds = report.seconds, time.monotonic() - began
            report.take_counters(system.sample()["counters"])
            if report.seconds // PROGRESS_S > before_s // PROGRESS_S:
                progress(
                    f"{report.seconds:.0f} s: {report.counters['discards']:,} discards, "
                    f"{report.counters['stolen_stable']:,} pages paged out"
                )
            if report.counters["refused_accesses"]:
                break
            if is_done():
                return True
        return False

    def operations() -> int:
        return min(driver.operations for driver in drivers)

    def has_proved_enough() -> bool:
        patient = report.seconds < seconds + EVIDENCE_PATIENCE_S
        if patient and mechanisms.unproved(report.mode, report.counters):
            return False
        return report.seconds >= seconds and operations() >= MIN_OPERATIONS

    if report.mode.ksm:
        system.issue(mechanisms.START_MERGING)
    try:
        for driver in drivers:
            driver.start()
        if run_until(lambda: all(driver.witness_returned for driver in drivers)):
            system.issue(f"CPSIM STORAGE {STORAGE_MIB}M")
            run_until(has_proved_enough)
    finally:
        over.set()
    _wait_for_drivers(system, drivers)
    report.seconds = time.monotonic() - began
    report.take_counters(system.sample()["counters"])
    _collect(drivers, report)


def _wait_for_drivers(system: RunningSystem, drivers: Sequence[GuestDriver]) -> None:
    """A run passes only if every guest is still answering. One that has failed need not wait."""
    for driver in drivers:
        while driver.is_alive() and not driver.has_stalled():
            driver.join(GRACE_S)
            if any(other.failure for other in drivers):
                break
    for driver in drivers:
        driver.look_for_oops(system)


def _collect(drivers: Sequence[GuestDriver], report: Report) -> None:
    for driver in drivers:
        report.ipls += driver.ipls
        report.disk_checks += driver.disk_checks
        report.balloon_moves += driver.balloon_moves
        for totals in driver.rounds.values():
            report.add(totals)
        if driver.failure:
            report.failures.append(driver.failure)
    if refused := report.counters["refused_accesses"]:
        message = f"{refused} device accesses went to unused or discarded pages"
        report.failures.append(Failure("error", "CP", message))
    if report.passed:
        report.failures += [
            Failure("error", "CP", f"{lack}, so nothing is proved")
            for lack in mechanisms.unproved(report.mode, report.counters)
        ]
