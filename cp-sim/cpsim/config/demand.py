"""What the clients of all an experiment's groups ask for together."""

from collections.abc import Sequence
from statistics import fmean

from cpsim.config.experiment import Experiment
from cpsim.config.servers import ServerGroup


def longest_round_s(experiment: Experiment) -> float | None:
    """The time after which the slowest demand repeats; None if all demand is constant."""
    rounds = (group.workload.round_s for group in experiment.server_groups())
    return max(filter(None, rounds), default=None)


def offered_rate(experiment: Experiment) -> float | None:
    """By the clock, for an experiment that has not been dilated yet."""
    rate = offered_by(experiment.server_groups())
    return rate and rate / experiment.run.dilation


def offered_by(groups: Sequence[ServerGroup]) -> float | None:
    """Requests a second, if all were answered at once. None unless all clients think."""
    loads = [(len(group.machines), group.workload) for group in groups if any(group.workload.load)]
    if any(each.work.offered_per_s is None for _, each in loads):
        return None
    return sum(count * (each.work.offered_per_s or 0) * fmean(each.load) for count, each in loads)


def priming_requests(experiment: Experiment) -> int:
    groups = experiment.server_groups()
    return sum(len(group.userids) * group.workload.work.priming_requests for group in groups)
