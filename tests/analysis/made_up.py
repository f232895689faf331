"""Made-up runs, whose right verdicts can be worked out by hand."""

import random

from cpsim.config.experiment import Experiment
from cpsim.results.schema import Run
from cpsim.results.trust import with_doubts

SECONDS = 20
COUNTS = "errors bad_bodies essa_ops discard_faults stolen_unused stolen_volatile stolen_stable"
MORE_COUNTS = "xstor_in xstor_out dasd_in dasd_out diag10_pages shrink_messages"


def run(mode="none", rate=10.0, servers=8, engine="live", series=(), **fields):
    config = Experiment.model_validate({"servers": {"count": servers}, "run": {"mode": mode}})
    return {
        "mode": mode,
        "engine": engine,
        "servers": servers,
        "overcommit": servers / 6,
        "seconds": SECONDS,
        "tx_per_s": rate,
        "latency_ms": {"p50": 20.0, "p95": 30.0, "p99": 40.0},
        "cpu_ms_per_tx": 20.0,
        "cpu_cores": 0.4,
        "processors": 4,
        "cpu_utilization": 0.1,
        "itr": 200.0,
        **dict.fromkeys(f"{COUNTS} {MORE_COUNTS}".split(), 0),
        "mdc_hit_ratio": None,
        "paging_used_mib": 0.0,
        "paging_busy": 0.0,
        "user_disk_busy": 0.0,
        "min_guest_mib": 1024.0,
        "host": {"cpu_busy": 0.2} if engine == "live" else None,
        "config": config.resolved(),
        "versions": {"cpsim": "1", "qemu": "CPSIM_QEMU=/home/someone/qemu"},
        "problems": [],
        "warnings": [],
        "series": list(series),
    } | fields


def typed(*arguments, **fields):
    return with_doubts(Run.model_validate(run(*arguments, **fields)))


def series(rate, stable=0, volatile=0, scatter=0.0, seed=0):
    """Each second's rate is off by `scatter`, a share. Steals are pages for each transaction."""
    noise = random.Random(seed)
    for second in range(SECONDS + 1):
        now = max(0.0, noise.gauss(rate, scatter * rate))
        yield {
            "time_s": float(second),
            "phase": "measure" if second else "settle",
            "tx_per_s": now,
            "stolen_unused_per_s": 0,
            "stolen_volatile_per_s": round(volatile * now),
            "stolen_stable_per_s": round(stable * now),
            "xstor_in_per_s": 0,
            "xstor_out_per_s": 0,
            "dasd_in_per_s": round(stable * now),
            "dasd_out_per_s": round(stable * now),
            "free_mib": -0.1,
            "resident_mib": 5000,
            "mdc_mib": 2000,
            "mdc_xstor_mib": 1000,
            "xstor_mib": 1500,
        }


def live_pair(none=10.0, cmma=30.0, stable=0, scatter=0.0, seed=0):
    return (
        run("none", none, series=series(none, 100, 0, scatter, 2 * seed)),
        run("cmma", cmma, series=series(cmma, stable, 100 - stable, scatter, 2 * seed + 1)),
    )


def swept(mode, servers, rate, case="", repeat=1, **fields):
    place = {"case": case, "varied": {"servers.count": str(servers)}, "repeat": repeat}
    return run(mode, rate, servers, "model", sweep=place, **fields)
