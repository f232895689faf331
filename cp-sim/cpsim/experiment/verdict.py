"""What a reader must know about a run: why it failed, and what weakens its figures."""

from collections.abc import Iterator

from cpbase.words import some_of
from cpsim.config.demand import longest_round_s, offered_rate
from cpsim.config.experiment import Experiment
from cpsim.results.schema import Run
from cpsim.results.trust import with_doubts

# Other programs disturb a run when they take this share of the processors.
DISTURBED_SHARE = 0.25
# A rate from fewer transactions can be a tenth off by chance, unless think time sets it.
FEW_TRANSACTIONS = 50
_HINTS_IN_WORDS = {
    "none": "gave no page hints",
    "unused": "gave unused-page hints only",
    "volatile": "marked pages volatile",
}


def judged(run: Run) -> Run:
    """With its problems, doubts and warnings. The warnings begin with the doubts."""
    run = with_doubts(run.model_copy(update={"problems": _problems(run)}))
    warnings = [
        *run.doubts,
        *_of_load(run, run.config),
        *_of_hints(run),
        *_of_vmrm(run, run.config),
        *_of_host(run),
    ]
    return run.model_copy(update={"warnings": list(dict.fromkeys(warnings))})


def _problems(run: Run) -> list[str]:
    """Any of these fails the run."""
    found = [f"{guest.userid} {guest.reason}" for guest in run.failed_guests]
    if bad_bodies := run.whole_run.bad_bodies:
        found.append(f"{bad_bodies} response bodies had the wrong checksum")
    if not run.transactions and any(group.clients for group in run.config.server_groups()):
        found.append("no request succeeded in the measured interval")
    return found


def _of_load(run: Run, experiment: Experiment) -> Iterator[str]:
    if (round_s := longest_round_s(experiment)) and experiment.run.measure < round_s:
        yield f"measured only part of a round; raise run.measure to {round_s:g} s"
    offered = offered_rate(experiment)
    if 0 < run.transactions < FEW_TRANSACTIONS and run.tx_per_s < 0.8 * (offered or 0):
        yield f"only {run.transactions} transactions were measured; raise run.measure"
    if errors := run.whole_run.errors:
        yield (
            f"{errors} requests failed, {run.errors} of them while measuring; "
            f"{run.whole_run.timeouts} timed out"
        )
    slow = [each.userid for each in run.guests if each.errors]
    if run.timeouts and not run.failed_guests:
        yield f"{some_of(slow)} ran, but too slowly for workload.timeout"


def _of_hints(run: Run) -> Iterator[str]:
    """A guest's own kernel, parameters or directory entry can overrule its mode."""
    given = {guest.userid: guest.hints for guest in run.guests}
    for group in run.config.server_groups():
        for hints, words in _HINTS_IN_WORDS.items():
            userids = [userid for userid in group.machines if given.get(userid) == hints]
            if userids and hints != group.mode.hints:
                yield f"{some_of(userids)} {words}, despite mode {group.mode}"


def _of_vmrm(run: Run, experiment: Experiment) -> Iterator[str]:
    """What held at some time during the measured interval."""
    decisions = run.vmrm_decisions
    end_s = max(point.time_s for point in run.series if point.phase == "measure")
    during = [each for each in decisions if each.time_s >= end_s - run.seconds]
    found = {
        kind: text for each in during or decisions[-1:] for kind, text in each.warnings.items()
    }
    if longest_round_s(experiment):
        found.pop("oscillation", None)  # It follows the load.
    yield from found.values()
    ksm = run.ksm
    if ksm and not (ksm.full_scans or ksm.pages_shared or ksm.run):
        why = f" ({decisions[-1].ksm.reason})" if decisions and decisions[-1].ksm else ""
        yield f"a merge scanner that never ran{why}; ksm.tuning = fixed starts it regardless"


def _of_host(run: Run) -> Iterator[str]:
    if not (host := run.host):
        return
    if host.cpu_limited and not offered_rate(run.config):
        yield "its clients never pause, so its rate follows the speed of the host's processors"
    others = host.cpu_busy - run.cpu_cores / host.processors
    if others >= DISTURBED_SHARE:
        yield f"other programs took about {others:.0%} of the host's CPU"
    if host.memory_mib > host.memory_bound_mib:
        yield (
            f"host memory was over its bound of {host.memory_bound_mib:.0f} MiB, with "
            f"{host.page_cache_mib:.0f} MiB of it in the host's page cache"
        )
