"""The benchmark, for real but small. Nothing here depends on how fast the host is."""

import json
import os
from statistics import fmean

import pytest

from cpsim.benchmark import table
from cpsim.benchmark.plan import TARGETS, UNTUNED
from cpsim.benchmark.rounds import Round, ratio, ratio_margin
from cpsim.build import ensure_products

SMALL = (
    "servers.count=2 servers.storage=128M system.storage=256M system.xstor=16M system.paging=64M "
    "workload.files=4 workload.think=100ms"
)
TUNED_KEYS = ("tuned_cpu_ratio", "system_cpu_ratio", "compute_cpu_ratio")

needs_tap = pytest.mark.skipif(
    not os.access("/dev/net/tun", os.R_OK | os.W_OK), reason="this user may not make a tap device"
)


def ratio_of(times):
    return fmean(times["cpsim_s"]) / fmean(times["baseline_s"])


@pytest.fixture(scope="module")
def bench(cpsim, tmp_path_factory):
    """cpsim's QEMU without `-object cpsim` stands in, which saves building a second one."""

    def run(*options, qemu=None):
        out = tmp_path_factory.mktemp("bench")
        sets = [word for key in SMALL.split() for word in ("--set", key)]
        qemu = qemu or ensure_products().qemu
        done = cpsim("bench", "--brief", "--baseline-qemu", qemu, "--out", out, *sets, *options)
        return done, out / "bench.json"

    return run


@pytest.mark.guests
def test_every_figure_follows_from_what_was_measured(bench):
    keys = TARGETS.keys() - {*TUNED_KEYS, "distribution_boot_ratio"}
    done, path = bench(*(f"--only={key}" for key in keys))
    assert done.returncode == 0, done.stderr
    result = json.loads(path.read_text())
    one, full = result["one_guest"], result["full_size"]
    cheaper_ms = min(full[name]["cpu_ms"] for name in ("baseline_paced", "baseline_flat_out"))
    assert {key: result[key] for key in keys} == pytest.approx(
        {
            "full_size_cpu_ratio": full["cpsim"]["cpu_ms"] / cheaper_ms,
            "one_guest_cpu_ratio": one["cmma"]["cpu_ms"] / one["baseline"]["cpu_ms"],
            "cmma_cost": one["cmma"]["cpu_ms"] / one["none"]["cpu_ms"] - 1,
            "start_ratio": full["start_s"] / full["baseline_boots_s"],
            "overhead_mib": max(rest["overhead_mib"] for rest in full["at_rest"].values()),
            "idle_cores": full["at_rest"]["after_start"]["cores"],
        },
        # The parts are rounded to a microsecond, and the error in a ratio grows with the ratio.
        abs=0.005,
        rel=0.005,
    )
    for side in (one["none"], one["cmma"], one["baseline"], full["cpsim"]):
        assert min(side["requests"], side["cpu_ms"], side["load_generator_ms"]) > 0
    assert result["overhead_mib"] > 1 and full["settling"]["priming"]["files_read"] == 8
    assert "--baseline-qemu" in result["departures"] and "not judged" in done.stdout
    assert all(key in done.stdout for key in keys)


@pytest.mark.guests
@needs_tap
def test_so_do_those_of_the_tuned_baseline(bench):
    done, path = bench(*(f"--only={key}" for key in TUNED_KEYS))
    assert done.returncode == 0, done.stderr
    result = json.loads(path.read_text())
    one = result["one_guest"]
    assert {key: result[key] for key in TUNED_KEYS} == pytest.approx(
        {key: ratio_of(times) for key, times in result["programs"].items()}
        | {"tuned_cpu_ratio": one["cmma"]["cpu_ms"] / one["tuned_baseline"]["cpu_ms"]},
        rel=0.005,
    )
    assert result["start_ratio"] is None and all(key in done.stdout for key in TUNED_KEYS)


@pytest.mark.guests
@pytest.mark.long
@needs_tap
def test_debian_and_the_untuned_programs_run_on_both_sides(bench):
    done, path = bench("--untuned", "--only=distribution_boot_ratio", "--set=servers.storage=512M")
    assert done.returncode == 0, done.stderr
    result = json.loads(path.read_text())
    timed = result["programs"] | {"distribution_boot_ratio": result["distribution"]}
    assert {key: result[key] for key in [*UNTUNED, "distribution_boot_ratio"]} == pytest.approx(
        {key: ratio_of(times) for key, times in timed.items()}, rel=0.005
    )


@pytest.mark.guests
def test_a_baseline_that_cannot_boot_fails_the_benchmark(bench):
    done, path = bench("--only", "start_ratio", qemu="/bin/false")
    assert done.returncode == 1 and "did not boot" in done.stderr and not path.exists()


@pytest.mark.parametrize("key", ["run.dilation=2", "workload.kind=memknobs"])
def test_only_apache_in_real_time_is_benchmarked(bench, key):
    done, _ = bench("--set", key, qemu="/bin/false")
    assert done.returncode == 2 and "alike Apache servers in real time" in done.stderr


def test_a_drift_that_hits_both_sides_cancels():
    theirs = [Round(100, 1, cpu_s, 0, 0) for cpu_s in (1, 2, 3)]
    ours = [Round(200, 1, cpu_s, 0, 0) for cpu_s in (1, 2, 3)]
    assert (ratio(ours, theirs), ratio_margin(ours, theirs)) == (0.5, 0)


def test_figures_are_judged_by_both_targets():
    verdicts = [table.verdict(mib, TARGETS["overhead_mib"]) for mib in (10, 20, 20.1)]
    assert verdicts == ["goal met", "met", "MISSED"]


def test_the_tables_have_what_was_measured():
    times = {"cpu_ms": 4.8, "load_generator_ms": 0.5, "whole_host_ms": 6, "requests_per_s": 170}
    result = dict.fromkeys([*TARGETS, "full_size"]) | {
        "cmma_cost": 0.01,
        "targets": {"cmma_cost": {"ci95": 0.02}},
        "departures": [],
        "one_guest": {"cmma": times},
        "hardware": {"processors": 2, "processor": "Xeon"},
        "seconds": 9,
    }
    lines = [" ".join(line.split()) for line in table.render(result).splitlines()]
    assert "cmma_cost 0.010 ± 0.020 0.05 0.017 goal met" in lines
    assert "One guest, cmma 4.80 0.50 6.00 170.0" in lines
