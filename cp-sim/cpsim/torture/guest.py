"""Drives one guest: runs the guest program, moves the balloon, and re-IPLs without warning."""

import random
import re
import threading
import time
from typing import Any, BinaryIO

from cpbase.errors import RunError
from cpbase.units import PAGE_BYTES
from cpsim.config.modes import Mode
from cpsim.system import RunningSystem, agent, attach
from cpsim.system.logs import last_lines
from cpsim.system.running import BOOT_TIMEOUT_S
from cpsim.system.waiting import wait_until
from cpsim.torture.disks import find_lost_data
from cpsim.torture.output import STALL_S, ProgramOutput
from cpsim.torture.report import Failure, FailureKind
from vmrm.balloon import balloon_command
from vmrm.control import ControlError

READ_ONLY_DEVICE = 0x0200
WRITABLE_DEVICE = 0x0201
MAX_BALLOON_PAGES = 12_000
# At each line of output. The virtio balloon is given no time to come to rest.
CMM1_MOVE_CHANCE = 0.1
VIRTIO_MOVE_CHANCE = 1.0
POLL_S = 0.2
# The first checks to be reported may have begun before the steal.
WITNESS_CHECKS = 3
# A run goes on without the witness if CP has not got hold of its pages by then.
WITNESS_PATIENCE_CHECKS = 120

# Without allocsize, XFS reserves blocks past a file's end. If a hole is then punched before them,
# a direct read across the end fails with EIO, with or without volatile pages.
SCRIPT = f"""
mkdir /run/ro /run/rw &&
mount -t erofs -o ro /dev/disk/by-path/ccw-0.0.{READ_ONLY_DEVICE:04x} /run/ro &&
own=/dev/disk/by-path/ccw-0.0.{WRITABLE_DEVICE:04x} &&
{{ mount -t ext4 -o noatime,errors=panic $own /run/rw 2>&- ||
  mount -t xfs -o noatime,allocsize=4k $own /run/rw; }} &&
exec torture "$0" /run/ro /run/rw
"""
KERNEL_COMPLAINT = re.compile(
    r"^.*(BUG:|WARNING:|Oops|Kernel panic|User process fault|I/O error|-fs error|erofs: .*error"
    r"|XFS .*(?:orrupt|hutdown)|Out of memory|detected stall).*",
    re.MULTILINE,
)


class _EndOfRoundError(Exception):
    """Leaves the guest program's output in mid-flight."""


class GuestDriver(threading.Thread):
    """Goes on until `over` is set, and sets it on the first failure."""

    def __init__(
        self,
        system_name: str,
        userid: str,
        image: BinaryIO,
        mode: Mode,
        seed: int,
        round_s: float,
        over: threading.Event,
    ) -> None:
        super().__init__(daemon=True)
        self.userid = userid
        self.ipls = 0
        self.disk_checks = 0
        self.balloon_moves = 0
        # The latest totals of each run of the guest program.
        self.rounds: dict[int, dict[str, Any]] = {}
        # CP has paged out the witness pages, and the guest has found them intact.
        self.witness_returned = False
        self.failure: Failure | None = None
        self._system_name = system_name
        self._image = image
        self._mode = mode
        self._random = random.Random(f"{seed} {userid}")
        self._round_s = round_s
        self._over = over
        self._witness_stolen_at: int | None = None
        self._expect_output_within(BOOT_TIMEOUT_S)

    @property
    def operations(self) -> int:
        return sum(sum(totals["progress"]) for totals in list(self.rounds.values()))

    def has_stalled(self) -> bool:
        """For another thread to ask, since this one would be waiting for the guest."""
        since, patience_s = self._silence
        if time.monotonic() - since < patience_s:
            return False
        self._fail("stall", f"the guest said nothing for {patience_s:g} s")
        return True

    def _expect_output_within(self, patience_s: float) -> None:
        self._silence = time.monotonic(), patience_s

    def run(self) -> None:
        try:
            with attach(self._system_name) as system:
                self._run_rounds(system)
        except (RunError, ControlError, OSError) as error:
            self._fail("error", str(error))
        finally:
            self._over.set()

    def _run_rounds(self, system: RunningSystem) -> None:
        try:
            while not self._over.is_set():
                self._run_round(system)
        except TimeoutError:
            self._fail("stall", f"a process made no progress for {STALL_S:g} s")
        except agent.NoAgentError:
            wait_until(lambda: not system.user(self.userid)["logged_on"], 2.0)
            self._fail("error", "the connection to the guest was lost")
        except RunError as error:
            self._fail("error", str(error))

    def _run_round(self, system: RunningSystem) -> None:
        length_s = self._round_s * self._random.uniform(0.5, 1.0)
        argv = ["sh", "-c", SCRIPT, str(self._random.getrandbits(48))]
        # Its own generator, so that timing does not change what later rounds draw.
        balloon = random.Random(self._random.random())
        output, errors = ProgramOutput(), bytearray()

        def on_output(data: bytes) -> None:
            self._expect_output_within(STALL_S)
            if totals := output.feed(data):
                self.rounds[self.ipls] = totals
            if errors:
                return  # it has found something, and is about to end by itself
            if self._over.is_set():
                raise _EndOfRoundError
            if not self.witness_returned:
                if totals:
                    self._page_out_witness(system, totals)
                return
            if output.all_progressed_after(length_s):
                totals = self.rounds[self.ipls]
                self._ipl(system)
                self._check_disk(totals)
                raise _EndOfRoundError
            chance = CMM1_MOVE_CHANCE if self._mode.balloon == "cmm1" else VIRTIO_MOVE_CHANCE
            if self._mode.balloon and (not self.balloon_moves or balloon.random() < chance):
                pages = balloon.randrange(MAX_BALLOON_PAGES)
                system.issue(balloon_command(self._mode.balloon, self.userid, pages))
                self.balloon_moves += 1

        def receive(data: bytes) -> None:
            on_output(data)
            output.await_more()

        socket = system.directory.agent_socket(self.userid)
        try:
            status = agent.stream(socket, argv, [], receive, errors.extend)
        except _EndOfRoundError:
            return
        finally:
            if errors:
                kind: FailureKind = "corruption" if b"corruption" in errors else "error"
                self._fail(kind, errors.decode(errors="replace").strip())
        self._fail("error", f"the guest program ended with status {status}")

    def _page_out_witness(self, system: RunningSystem, totals: dict[str, Any]) -> None:
        checks = totals["witness_checks"]
        if not checks:
            return
        frames = totals["witness_frames"]
        for frame in frames:
            # CP leaves a page that is in a TLB, and asks for the purge that the second try needs.
            for _ in range(2):
                system.issue(f"CPSIM STEAL {self.userid} {frame * PAGE_BYTES:X}")
        stolen = system.user(self.userid)["counters"]["stolen_stable"]
        if stolen < len(frames) and checks < WITNESS_PATIENCE_CHECKS:
            return
        self._witness_stolen_at = self._witness_stolen_at or checks
        self.witness_returned = checks >= self._witness_stolen_at + WITNESS_CHECKS

    def _ipl(self, system: RunningSystem) -> None:
        resets = system.user(self.userid)["resets"]
        system.issue(f"FOR {self.userid} CMD IPL")
        self.ipls += 1
        self._expect_output_within(BOOT_TIMEOUT_S)
        watch = system.boot_watch(self.userid)
        while not self._over.wait(POLL_S):
            user = system.logged_on_guest(self.userid)
            if user["resets"] > resets and watch.outcome(user["cpu_s"]):
                break

    def _check_disk(self, totals: dict[str, Any]) -> None:
        """The guest has not mounted it again yet."""
        claims = (bytes.fromhex(totals[name]) for name in ("places", "synced"))
        if loss := find_lost_data(self._image, *claims):
            self._fail("corruption", loss)
        self.disk_checks += 1

    def look_for_oops(self, system: RunningSystem) -> None:
        """What the kernel said explains a failure better than its consequences do."""
        if self.failure and self.failure.kind == "corruption":
            return
        log = system.logs.console(self.userid)
        user = system.user(self.userid)
        if complaint := KERNEL_COMPLAINT.search(log.read_text(errors="replace")):
            self.failure = Failure("oops", self.userid, complaint[0].strip())
        elif ending := user["ended"]:
            self.failure = Failure("oops", self.userid, ending["reason"] + last_lines(log))

    def _fail(self, kind: FailureKind, message: str) -> None:
        self.failure = self.failure or Failure(kind, self.userid, message)
        self._over.set()
