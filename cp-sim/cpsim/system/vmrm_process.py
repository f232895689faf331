"""The command line with which CP starts VMRM."""

import sys
from collections.abc import Iterable
from pathlib import Path

from cpsim.system.rundir import RunDirectory
from cpsim.system.spec import PAGE_BYTES, GuestSpec, VmrmSpec


def vmrm_argv(
    vmrm: VmrmSpec, guests: Iterable[GuestSpec], directory: RunDirectory, decisions: Path
) -> list[str]:
    options: list[tuple[str, object]] = [
        ("socket", directory.control_socket),
        ("config", directory.vmrm_config),
        ("decisions", decisions),
        ("floor-pages", vmrm.floor_bytes // PAGE_BYTES),
        ("interval-s", vmrm.interval_s),
        ("overask", vmrm.overask),
        ("dilation", vmrm.dilation),
        ("manage", ",".join(f"{g.pattern}={g.policy}/{g.balloon}" for g in vmrm.guests)),
        *(("policy", path.absolute()) for path in vmrm.policy_paths),
        ("history", vmrm.history),
        ("interface", vmrm.interface),
        *(
            ("usable-pages", f"{g.userid}={g.usable_bytes // PAGE_BYTES}")
            for g in guests
            if g.usable_bytes
        ),
    ]
    if ksm := vmrm.ksm:
        options += [
            ("ksm", "ksmtuned" if ksm.fixed is None else "fixed"),
            ("ksm-scale", ksm.scale),
            ("ksm-conf", ksm.conf and ksm.conf.absolute()),
            ("ksm-interval-s", ksm.interval_s),
            *zip(("ksm-pages", "ksm-sleep-ms"), ksm.fixed or (), strict=False),
        ]
    given = (f"--{name}={value}" for name, value in options if value is not None)
    return [sys.executable, "-m", "vmrm", *given]
