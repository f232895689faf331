"""Means, and how well they are known."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

CONFIDENCE = 0.95


class Mean(NamedTuple):
    value: float
    # Half the width of the confidence interval. One value gives none.
    margin: float | None


def mean_of(values: Sequence[float], confidence: float = CONFIDENCE) -> Mean:
    if len(values) == 1:
        return Mean(values[0], None)
    error = statistics.stdev(values) / math.sqrt(len(values))
    return Mean(statistics.fmean(values), student_factor(len(values) - 1, confidence) * error)


def share_of_look(look: int) -> float:
    """The part of a risk of error that one of many looks at growing data may spend.

    The parts of looks 0, 1, 2 and so on add up to 1, so it is safe to stop at any of them.
    """
    return 6 / ((look + 6) * (look + 7))


def counting_error(rate: float, seconds: float, waiting: float, clients: int) -> float:
    """The standard deviation of a rate that was counted for so long.

    Clients that think come round like clockwork, so only their share of `waiting` is chance.
    """
    return math.sqrt(rate * seconds * waiting + clients / 4) / seconds


@cache
def student_factor(freedom: float, confidence: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    import mpmath  # Slow to import, and most commands never get here.

    freedom = min(freedom, 1e9)

    def excess(log_t: float) -> float:
        tails = mpmath.betainc(freedom / 2, 0.5, 0, 1 / (1 + math.exp(2 * log_t) / freedom), True)
        return float(mpmath.log(tails / (1 - confidence)))

    # The normal distribution's reach is the least.
    least = math.log(statistics.NormalDist().inv_cdf((1 + confidence) / 2))
    return math.exp(mpmath.findroot(excess, (least, least + 0.1), tol=1e-12, verify=False))
