"""The experiment's whole system: its start, idle cost, memory, and cost under load."""

import subprocess
import sys
import time

from cpbase.errors import RunError
from cpbase.units import MIB, PAGE_BYTES
from cpsim import host, system
from cpsim.benchmark.baseline import Baseline
from cpsim.benchmark.plan import Plan, changed, flat_out
from cpsim.benchmark.rounds import Round, Subject, describe, ratio, ratio_margin
from cpsim.experiment import procedure, verdict
from cpsim.experiment.describing import describe_run
from cpsim.experiment.engines import checked, prepared, versions
from cpsim.experiment.live import LiveTestbed
from cpsim.system import RunningSystem, host_memory
from cpsim.types import Json


def measure(plan: Plan, baseline: Baseline, cached: Subject | None) -> Json:
    """`cached` is a baseline guest to compare requests with."""
    if not plan.wants("start_ratio"):
        return _run_system(plan, cached)
    count = plan.experiment.servers.count
    # Half of the baseline's boots come before the system's and half after, in case the host drifts.
    first = min(count, (count + 2) // 4 * 2)
    plan.progress(f"baseline: booting {first} guests")
    boots_s = baseline.boots_s(first)
    figures = _run_system(plan, cached)
    plan.progress(f"baseline: booting {count - first} guests")
    boots_s += baseline.boots_s(count - first)
    details = figures["full_size"]
    details["baseline_boots_s"] = round(boots_s, 3)
    return figures | {"start_ratio": details["start_s"] / details["baseline_boots_s"]}


def _run_system(plan: Plan, cached: Subject | None) -> Json:
    experiment = plan.experiment
    plan.progress(f"full size: starting {experiment.servers.count} guests")
    began = time.monotonic() - _python_start_s()
    with system.start(prepared(planned := checked(experiment))) as running:
        subject = Subject.of_system("the full-size system", plan, running)
        subject.fetch_each(experiment, files=1)
        details: Json = {"start_s": round(time.monotonic() - began, 3)}
        figures: Json = {"full_size": details}
        rests = details["at_rest"] = {}
        if plan.wants("idle_cores", "overhead_mib"):
            rests["after_start"] = _at_rest(plan, running)
            figures["idle_cores"] = rests["after_start"]["cores"]
        if plan.wants("full_size_cpu_ratio", "overhead_mib"):
            details["settling"] = _prime_and_settle(plan, running, versions(planned))
            figures |= _under_load(plan, subject, cached, details)
        if plan.wants("overhead_mib"):
            rests["after_load"] = _at_rest(plan, running)
            figures["overhead_mib"] = max(rest["overhead_mib"] for rest in rests.values())
    return figures


def _python_start_s() -> float:
    """What a command spends before it can start a system. We have that behind us."""
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "cpsim", "up", "--help"], capture_output=True, check=True)
    return time.monotonic() - began


def _at_rest(plan: Plan, running: RunningSystem) -> Json:
    plan.progress("full size: idle")
    pids = host.family(running.cp_pid)
    time.sleep(plan.effort.idle_s / 2)  # Linux puts some work off for a few seconds.
    began, cpu_before_s = time.monotonic(), host.cpu_s(pids)
    time.sleep(plan.effort.idle_s)
    cores = (host.cpu_s(pids) - cpu_before_s) / (time.monotonic() - began)
    storage = running.sample()["storage"]
    # The frames of CP's own tables are only counted, and take none of the host's memory.
    unbacked = storage["free_frames"] + storage["cp_frames"]
    pages = storage["frames"] - unbacked + storage["xstor_used"]
    memory = host_memory.measure(pids)
    page_tables = sum(host.status_bytes(pid, "VmPTE") for pid in pids)
    overhead = memory.total_bytes + page_tables - pages * PAGE_BYTES
    sizes = {
        "overhead_mib": overhead / plan.experiment.servers.count,
        "process_mib": memory.process_bytes,
        "shared_mib": memory.shared_bytes,
        "page_cache_mib": memory.page_cache_bytes,
        "page_tables_mib": page_tables,
        "storage_and_xstor_used_mib": pages * PAGE_BYTES,
    }
    return {"cores": round(cores, 5)} | {name: round(size / MIB, 2) for name, size in sizes.items()}


def _prime_and_settle(plan: Plan, running: RunningSystem, software: dict[str, str]) -> Json:
    """By the method of every run. Its measured interval only sets the steadiness windows."""
    times = {"settle": plan.effort.settle_s, "measure": plan.effort.full_size_s}
    experiment = changed(plan.experiment, run=times)
    testbed = LiveTestbed(experiment, running)
    measured = procedure.measure(experiment, testbed, lambda s: plan.progress(f"full size: {s}"))
    run = verdict.judged(describe_run(experiment, "live", software, measured))
    if run.problems:
        raise RunError(f"the full-size system failed: {'; '.join(run.problems)}")
    kept = ("priming", "whole_run", "settled", "tx_per_s", "cpu_ms_per_tx", "mdc_hit_ratio", "host")
    return run.model_dump(mode="json", include=set(kept))


def _under_load(plan: Plan, subject: Subject, cached: Subject | None, details: Json) -> Json:
    """The baseline runs at a full-size server's pace and flat out, and the cheaper counts."""
    effort, experiment, one = plan.effort, plan.experiment, plan.one_guest()
    ours: list[Round] = []
    paced: list[Round] = []
    hurried: list[Round] = []
    for number in range(effort.full_size_rounds):
        plan.progress(f"full size: round {number + 1} of {effort.full_size_rounds}")
        ours.append(subject.round(experiment, experiment.workload.files, effort.full_size_s))
        if cached:
            paced.append(cached.round(one, plan.cached_files, effort.paced_baseline_s))
            hurried.append(cached.round(flat_out(one), plan.cached_files, 2 * effort.baseline_s))
    details["cpsim"] = describe(ours)
    if not cached:
        return {}
    details |= {"baseline_paced": describe(paced), "baseline_flat_out": describe(hurried)}
    cheaper = min(paced, hurried, key=lambda rounds: Round.total(rounds).cpu_ms)
    return {
        "full_size_cpu_ratio": ratio(ours, cheaper),
        "full_size_cpu_ratio_ci95": ratio_margin(ours, cheaper),
    }
