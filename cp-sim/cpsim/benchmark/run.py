"""Runs the parts of the benchmark that are wanted, and gathers them into bench.json."""

import platform
import time
from contextlib import nullcontext
from pathlib import Path

from cpbase.units import MIB
from cpsim.benchmark import distribution, full_size, one_guest, programs
from cpsim.benchmark.baseline import Baseline
from cpsim.benchmark.plan import FIGURES, Plan
from cpsim.build.job import output_of
from cpsim.host import host_memory_limit, host_processors
from cpsim.types import Json

FULL_SIZE_KEYS = ("full_size_cpu_ratio", "start_ratio", "overhead_mib", "idle_cores")
BASELINE_KEYS = tuple(key for key in FIGURES if key.endswith("_ratio"))


def run(plan: Plan, departures: list[str]) -> Json:
    """`departures` names whatever makes this other than the standard benchmark."""
    began, baseline = time.monotonic(), Baseline(plan)
    found: Json = {}
    if plan.wants(*programs.PROGRAMS):
        found |= programs.measure(plan)
    if plan.wants("distribution_boot_ratio"):
        found |= distribution.measure(plan)
    compared = plan.wants("one_guest_cpu_ratio", "full_size_cpu_ratio")
    with baseline.primed() if compared else nullcontext() as cached:
        if plan.wants("one_guest_cpu_ratio", "tuned_cpu_ratio", "cmma_cost"):
            plain = cached if plan.wants("one_guest_cpu_ratio") else None
            tunes = plan.wants("tuned_cpu_ratio")
            with baseline.tuned_and_primed() if tunes else nullcontext() as tuned:
                found |= one_guest.measure(plan, plain, tuned)
        if plan.wants(*FULL_SIZE_KEYS):
            wanted = plan.wants("full_size_cpu_ratio")
            found |= full_size.measure(plan, baseline, cached if wanted else None)
    figures = {key: _rounded(found.get(key)) for key in FIGURES}
    versions = dict(plan.products.versions)
    if plan.baseline_qemu:
        versions["baseline"] = output_of(plan.baseline_qemu, "--version").partition("\n")[0]
    return figures | {
        "targets": {
            key: target._asdict() | {"ci95": _rounded(found.get(f"{key}_ci95"))}
            for key, target in FIGURES.items()
        },
        "departures": departures,
        "one_guest": found.get("one_guest"),
        "full_size": found.get("full_size"),
        "programs": found.get("programs"),
        "distribution": found.get("distribution"),
        "seconds": round(time.monotonic() - began, 1),
        "hardware": _hardware(),
        "versions": versions,
        "config": plan.experiment.resolved(),
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _hardware() -> Json:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    names = (value.strip() for key, _, value in lines if key.strip() == "model name")
    return {
        "processor": next(names, platform.machine()),
        "processors": host_processors(),
        "memory_mib": host_memory_limit() // MIB,
        "kernel": platform.release(),
    }
