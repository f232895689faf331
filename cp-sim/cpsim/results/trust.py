"""Why the figures of a run that ended cannot be trusted.

This follows from the run's other fields, so a stored run without `doubts` gets them too.
"""

from collections.abc import Iterator

from cpbase.words import some_of
from cpsim.config.demand import offered_rate
from cpsim.results.schema import Host, Run


def with_doubts(run: Run) -> Run:
    """A baseline keeps its own, but not all that they follow from."""
    found = [*run.doubts, *_unsettled(run), *_failures(run), *_policy(run)]
    # Clients that never pause are meant to use up the processors.
    if run.host and run.host.cpu_limited and offered_rate(run.config):
        found.append(host_limit_in_words(run.host))
    doubts = list(dict.fromkeys(found))
    return run.model_copy(update={"doubts": doubts, "trusted": not (doubts or run.problems)})


def host_limit_in_words(host: Host) -> str:
    busy, part = max(
        (host.cpu_busy, "its processors were"),
        (host.cp_busy, "CP's one thread was"),
        (host.busiest_guest_busy, "one guest's CPUs were"),
        key=lambda each: each[0],
    )
    text = f"limited by host CPU ({part} {busy:.0%} busy), so its rate says little about memory"
    dilation = host.suggested_dilation
    return f"{text}; try --set run.dilation={dilation}" if dilation else text


def _unsettled(run: Run) -> Iterator[str]:
    if not run.settled:
        waited_s, limit_s = run.settle_seconds, run.config.run.settle * run.dilation
        key = "settle" if waited_s >= limit_s - 1 else "measure"
        yield f"never settled in {waited_s:.0f} s ({run.unsettled_reason}); raise run.{key}"


def _failures(run: Run) -> Iterator[str]:
    if run.errors > (served := run.transactions or run.tx_per_s * run.seconds):
        yield f"most requests failed: {run.errors:,} of {run.errors + served:,.0f}"
        return
    for group in run.groups:
        if group.errors > group.transactions:
            yield f"most requests of group {group.name} failed: {group.errors:,}"
    if silent := [each.userid for each in run.guests if each.errors and not each.transactions]:
        yield f"every request to {some_of(silent)} failed"


def _policy(run: Run) -> Iterator[str]:
    if errors := [each.error for each in run.vmrm_decisions if each.error]:
        yield f"the MOM policy had a fault in {len(errors)} decisions: {errors[0]}"
    if len({each.policy_sha256 for each in run.vmrm_decisions} - {None}) > 1:
        yield "the MOM policy's files changed during the run"
