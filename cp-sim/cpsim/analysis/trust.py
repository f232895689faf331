"""Why the figures of a run that ended cannot be trusted.

This follows from the run's other fields, so a result that has no `doubts` of its own gets them too.
"""

from collections.abc import Iterator

from cpsim.config.demand import offered_rate
from cpsim.config.experiment import Experiment
from cpsim.config.text import some_of
from cpsim.experiment.fields import host_limit
from cpsim.types import Json


def doubts(run: Json, experiment: Experiment) -> list[str]:
    return [*_unsettled(run), *_failures(run), *_policy(run), *_host(run, experiment)]


def _unsettled(run: Json) -> Iterator[str]:
    if not run.get("settled", True):
        waited_s, limit_s = run["settle_seconds"], run["config"]["run"]["settle"]
        key = "settle" if waited_s >= limit_s * run.get("dilation", 1) - 1 else "measure"
        yield f"never settled in {waited_s:.0f} s ({run['unsettled_reason']}); raise run.{key}"


def _failures(run: Json) -> Iterator[str]:
    served = run.get("transactions", run["tx_per_s"] * run["seconds"])
    if run["errors"] > served:
        yield f"most requests failed: {run['errors']:,} of {run['errors'] + served:,.0f}"
        return
    for group in run.get("groups", ()):
        if group["errors"] > group["transactions"]:
            yield f"most requests of group {group['name']} failed: {group['errors']:,}"
    guests = run.get("guests", ())
    if silent := [each["userid"] for each in guests if each["errors"] and not each["transactions"]]:
        yield f"every request to {some_of(silent)} failed"


def _policy(run: Json) -> Iterator[str]:
    decisions = run.get("vmrm_decisions", ())
    if errors := [each["error"] for each in decisions if each.get("error")]:
        yield f"the MOM policy had a fault in {len(errors)} decisions: {errors[0]}"
    if len({each.get("policy_sha256") for each in decisions} - {None}) > 1:
        yield "the MOM policy's files changed during the run"


def _host(run: Json, experiment: Experiment) -> Iterator[str]:
    """Clients that never pause are meant to use up the processors."""
    if run["host"] and run["host"].get("cpu_limited") and offered_rate(experiment):
        yield host_limit.explain(run["host"])
