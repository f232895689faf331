"""Whether the host's processors held a live run back, and what dilation would free it."""

import math

from cpbase.sample import users_by_id
from cpsim.config.experiment import MOST_DILATION
from cpsim.experiment.span import Span
from cpsim.results.schema import Host

# A processor is the limit when it is this busy.
CPU_LIMITED_SHARE = 0.85
# A suggested dilation aims at this share, at which requests hardly queue.
COMFORTABLE_SHARE = 0.6


def with_limit(host: Host, span: Span, offered_per_s: float | None, dilation: float) -> Host:
    """Adds to `host` the threads that can be saturated while other processors idle.

    `offered_per_s` is the rate of clients that never wait. There is none if they never pause,
    and then no dilation helps: they take whatever it frees.
    """
    guests = [user for user in users_by_id(span.end).values() if user["guest"]]
    busiest_s = max(span.user_cpu_s[user["userid"]] / user["cpus"] for user in guests)
    threads = {
        "cp_busy": round((span.end["cp_cpu_s"] - span.start["cp_cpu_s"]) / span.seconds, 3),
        "busiest_guest_busy": round(min(1.0, busiest_s / span.seconds), 3),
    }
    busy = max(host.cpu_busy, *threads.values())
    limited, suggestion = busy >= CPU_LIMITED_SHARE, None
    # Dilation slows only cpsim down.
    others = host.cpu_busy - span.cpu_s / span.seconds / host.processors
    if limited and offered_per_s and span.transactions and others < COMFORTABLE_SHARE:
        unmet = max(1.0, offered_per_s * span.seconds / span.transactions)
        suggestion = min(MOST_DILATION, math.ceil(dilation * busy * unmet / COMFORTABLE_SHARE))
    return host.model_copy(
        update=threads | {"cpu_limited": limited, "suggested_dilation": suggestion}
    )
