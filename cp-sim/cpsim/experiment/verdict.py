"""What a reader must know about a run: why it failed, and what weakens its figures."""

from collections.abc import Iterator

from cpsim.analysis.trust import doubts
from cpsim.config.demand import longest_round_s, offered_rate
from cpsim.config.experiment import Experiment
from cpsim.config.text import some_of
from cpsim.experiment.fields import host_limit
from cpsim.types import Json

# Other programs disturb a run when they take this share of the processors.
DISTURBED_SHARE = 0.25
# A rate from fewer transactions can be a tenth off by chance, unless think time sets it.
FEW_TRANSACTIONS = 50


def judge(run: Json) -> Json:
    """The fields that say so. The warnings begin with the doubts."""
    experiment = Experiment.model_validate(run["config"])
    failed, doubted = problems(run), doubts(run, experiment)
    weaknesses = [*_of_load(run, experiment), *_of_vmrm(run, experiment), *_of_host(run)]
    return {
        "trusted": not (failed or doubted),
        "problems": failed,
        "doubts": doubted,
        "warnings": list(dict.fromkeys([*doubted, *weaknesses])),
    }


def problems(run: Json) -> list[str]:
    """Any of these fails the run."""
    found = [f"{guest['userid']} {guest['reason']}" for guest in run["failed_guests"]]
    if bad_bodies := run["whole_run"]["bad_bodies"]:
        found.append(f"{bad_bodies} response bodies had the wrong checksum")
    if not run["transactions"]:
        found.append("no request succeeded in the measured interval")
    return found


def _of_load(run: Json, experiment: Experiment) -> Iterator[str]:
    if (round_s := longest_round_s(experiment)) and experiment.run.measure < round_s:
        yield f"measured only part of a round; raise run.measure to {round_s:g} s"
    offered = offered_rate(experiment)
    if 0 < run["transactions"] < FEW_TRANSACTIONS and run["tx_per_s"] < 0.8 * (offered or 0):
        yield f"only {run['transactions']} transactions were measured; raise run.measure"
    if errors := run["whole_run"]["errors"]:
        yield (
            f"{errors} requests failed, {run['errors']} of them while measuring; "
            f"{run['whole_run']['timeouts']} timed out"
        )
    slow = [each["userid"] for each in run["guests"] if each["errors"]]
    if run["timeouts"] and not run["failed_guests"]:
        yield f"{some_of(slow)} ran, but too slowly for workload.timeout"


def _of_vmrm(run: Json, experiment: Experiment) -> Iterator[str]:
    """What held at some time during the measured interval."""
    decisions = run["vmrm_decisions"]
    end_s = max(point["time_s"] for point in run["series"] if point["phase"] == "measure")
    during = [each for each in decisions if each["time_s"] >= end_s - run["seconds"]]
    found = {
        kind: text for each in during or decisions[-1:] for kind, text in each["warnings"].items()
    }
    if longest_round_s(experiment):
        found.pop("oscillation", None)  # It follows the load.
    yield from found.values()
    ksm = run["ksm"]
    if ksm and not (ksm["full_scans"] or ksm["pages_shared"] or ksm["run"]):
        why = f" ({decisions[-1]['ksm']['reason']})" if decisions and decisions[-1]["ksm"] else ""
        yield f"a merge scanner that never ran{why}; ksm.tuning = fixed starts it regardless"


def _of_host(run: Json) -> Iterator[str]:
    if not (host := run["host"]):
        return
    if host["cpu_limited"]:
        yield host_limit.explain(host)
    others = host["cpu_busy"] - run["cpu_cores"] / host["processors"]
    if others >= DISTURBED_SHARE:
        yield f"other programs took about {others:.0%} of the host's CPU"
    if host.get("memory_mib", 0) > host.get("memory_bound_mib", 0):
        yield (
            f"host memory was over its bound of {host['memory_bound_mib']:.0f} MiB, with "
            f"{host['page_cache_mib']:.0f} MiB of it in the host's page cache"
        )
