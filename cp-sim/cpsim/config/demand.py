"""What the clients of all an experiment's groups ask for together."""

from statistics import fmean

from cpsim.config.experiment import Experiment


def longest_round_s(experiment: Experiment) -> float | None:
    """The time after which the slowest demand repeats; None if all demand is constant."""
    rounds = (group.workload.round_s for group in experiment.server_groups())
    return max(filter(None, rounds), default=None)


def offered_rate(experiment: Experiment) -> float | None:
    """Requests a second by the clock, if all were answered at once. None unless all think."""
    groups = [(len(group.userids), group.workload) for group in experiment.server_groups()]
    if any(not each.think or each.kind == "cycle" for _, each in groups):
        return None
    rates = (count * each.clients * fmean(each.load) / each.think for count, each in groups)
    return sum(rates) / experiment.run.dilation


def priming_requests(experiment: Experiment) -> int:
    groups = experiment.server_groups()
    return sum(len(group.userids) * group.workload.priming_requests for group in groups)
