"""What a reader must know about a run: why it failed, and what weakens its figures."""

from cpsim.config.demand import longest_round_s
from cpsim.config.experiment import Experiment
from cpsim.experiment.fields import host_limit
from cpsim.types import Json

# Other programs disturb a run when they take this share of the processors.
DISTURBED_SHARE = 0.25


def problems(run: Json) -> list[str]:
    """Any of these fails the run."""
    found = [f"{guest['userid']} {guest['reason']}" for guest in run["failed_guests"]]
    if bad_bodies := run["whole_run"]["bad_bodies"]:
        found.append(f"{bad_bodies} response bodies had the wrong checksum")
    if not run["transactions"]:
        found.append("no request succeeded in the measured interval")
    return found


def warnings(run: Json) -> list[str]:
    found = []
    if not run["settled"]:
        found.append(
            f"never settled in {run['settle_seconds']:.0f} s ({run['unsettled_reason']}); "
            "raise run.settle"
        )
    experiment = Experiment.model_validate(run["config"])
    if (round_s := longest_round_s(experiment)) and experiment.run.measure < round_s:
        found.append(f"measured only part of a round; raise run.measure to {round_s:g} s")
    if errors := [each["error"] for each in run["vmrm_decisions"] if each.get("error")]:
        found.append(f"the MOM policy had a fault in {len(errors)} decisions: {errors[0]}")
    whole = run["whole_run"]
    if whole["errors"]:
        found.append(
            f"{whole['errors']} requests failed, {run['errors']} of them while measuring; "
            f"{whole['timeouts']} timed out"
        )
    return found + (_host_warnings(run["host"], run["cpu_cores"]) if run["host"] else [])


def _host_warnings(host: Json, own_cores: float) -> list[str]:
    found = []
    if host["cpu_limited"]:
        found.append(host_limit.explain(host))
    others = host["cpu_busy"] - own_cores / host["processors"]
    if others >= DISTURBED_SHARE:
        found.append(f"other programs took about {others:.0%} of the host's CPU")
    if host.get("memory_mib", 0) > host.get("memory_bound_mib", 0):
        found.append(
            f"host memory was over its bound of {host['memory_bound_mib']:.0f} MiB, with "
            f"{host['page_cache_mib']:.0f} MiB of it in the host's page cache"
        )
    return found
