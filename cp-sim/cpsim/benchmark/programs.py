"""Programs that a shell starts, in one guest under cpsim and in one on the tuned baseline."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from cpbase.errors import RunError
from cpsim import host, system
from cpsim.benchmark import tuned
from cpsim.benchmark.plan import Plan
from cpsim.benchmark.rounds import Round, ratio, ratio_margin
from cpsim.experiment.engines import checked, prepared
from cpsim.image.stock import with_stock_disks
from cpsim.spec import DATA_DEVICE, StockDisk, TemporaryDisk
from cpsim.system import agent
from cpsim.types import Json

TIMEOUT_S = 600.0
LIBRARIES = "cat /usr/lib/s390x-linux-gnu/*.so* | head -c $(({kib} * 1024)) >/tmp/input"
IN_DATABASE = "chroot /mnt /bin/sh -ec '. /cpsim/environment.sh; {}'"
WORD_COUNT = r"""
my (%count, $state);
for (1 .. 100 * {size}) {{
    $state = ($state * 1103515245 + 12345) % 2147483648;
    $count{{$1}} += sqrt $2 if sprintf("%x %d", $state >> 8, $_) =~ /^(\w{{1,3}})\w* (\d+)$/;
}}
printf "%s %.3f\n", $_, $count{{$_}} for sort keys %count;
"""


class Program(NamedTuple):
    """Shell scripts, with `size` in them. Only `timed` counts, and both sides must print alike."""

    size: int
    timed: str
    before: str = ""
    after: str = ""


PROGRAMS = {
    "system_cpu_ratio": Program(400, "for _ in $(seq {size}); do /bin/true; done"),
    "compute_cpu_ratio": Program(
        8192,
        "gzip </tmp/input >/tmp/output",
        LIBRARIES.format(kib="{size}"),
        "md5sum </tmp/output",
    ),
    # cpsim was not tuned on the rest. Keep it so.
    "pgbench_cpu_ratio": Program(
        1000,
        IN_DATABASE.format("pgbench --no-vacuum --random-seed=1 -t {size} >/dev/null"),
        f"mount /dev/disk/by-path/ccw-0.0.{DATA_DEVICE:04x} /mnt; "
        + IN_DATABASE.format("as_postgres pg_ctl start --silent --log=/tmp/log"),
        IN_DATABASE.format('psql -tc "SELECT sum(abalance) FROM pgbench_accounts"'),
    ),
    "perl_cpu_ratio": Program(
        1000, f"perl -e '{WORD_COUNT}' >/tmp/output", "", "md5sum </tmp/output"
    ),
    "bzip2_cpu_ratio": Program(
        2048,
        "bzip2 </tmp/input >/tmp/output",
        LIBRARIES.format(kib="{size}"),
        "md5sum </tmp/output",
    ),
}


@dataclass(frozen=True)
class _Side:
    name: str
    agent_socket: Path
    pids: Sequence[int]

    def shell(self, script: str) -> bytes:
        try:
            done = agent.run(self.agent_socket, ["sh", "-ec", script], TIMEOUT_S)
        except (agent.NoAgentError, TimeoutError):
            raise RunError(f"{self.name} did not finish `{script}`") from None
        if done.status:
            raise RunError(
                f"{self.name}: `{script}` failed: {done.stderr.decode(errors='replace')}"
            )
        return done.stdout

    def round(self, script: str) -> Round:
        began, cpu_before_s = time.monotonic(), host.cpu_s(self.pids)
        self.shell(script)
        return Round(1, time.monotonic() - began, host.cpu_s(self.pids) - cpu_before_s, 0, 0)


def measure(plan: Plan) -> Json:
    spec = prepared(checked(plan.one_guest("cmma")))
    (guest,) = spec.guests
    if plan.wants("pgbench_cpu_ratio"):
        database = TemporaryDisk(DATA_DEVICE, guest.storage_bytes, base=StockDisk("database", 1))
        spec = with_stock_disks(
            replace(spec, guests=(replace(guest, temporary_disks=(database,)),))
        )
        (guest,) = spec.guests
    figures: Json = {"programs": {}}
    with system.start(spec) as running, tuned.started(plan, guest) as baseline:
        running.control.set_disk_delay(False)
        baseline.wait_ready()
        ours = _Side(
            "cpsim", running.directory.agent_socket(guest.userid), host.family(running.cp_pid)
        )
        theirs = _Side(tuned.NAME, baseline.agent_socket, [baseline.qemu.pid])
        for key in filter(plan.wants, PROGRAMS):
            mine, others = _take_turns(plan, key, ours, theirs)
            figures |= {key: ratio(mine, others), f"{key}_ci95": ratio_margin(mine, others)}
            figures["programs"][key] = {"cpsim_s": _cpu_s(mine), "baseline_s": _cpu_s(others)}
    return figures


def _take_turns(
    plan: Plan, key: str, ours: _Side, theirs: _Side
) -> tuple[list[Round], list[Round]]:
    size, *scripts = PROGRAMS[key]
    size = max(1, round(size * plan.effort.program_share))
    timed, before, after = (script.format(size=size) for script in scripts)
    mine: list[Round] = []
    others: list[Round] = []
    turns = [(ours, mine), (theirs, others)]
    for side, _ in turns:
        side.shell(before)
    for number in range(plan.effort.program_rounds):
        plan.progress(f"{key}: round {number + 1} of {plan.effort.program_rounds}")
        for side, rounds in turns:
            rounds.append(side.round(timed))
        turns.reverse()
    if ours.shell(after) != theirs.shell(after):
        raise RunError(f"{key}: the two sides computed different results")
    return mine, others


def _cpu_s(rounds: Iterable[Round]) -> list[float]:
    return [round(each.cpu_s, 6) for each in rounds]
