"""Whether the host's processors held a live run back, and what dilation would free it."""

import math

from cpsim.config.experiment import MOST_DILATION
from cpsim.experiment.span import Span
from cpsim.types import Json
from vmrm.sample import users_by_id

# A processor is the limit when it is this busy.
CPU_LIMITED_SHARE = 0.85
# A suggested dilation aims at this share, at which requests hardly queue.
COMFORTABLE_SHARE = 0.6
PARTS = {
    "cpu_busy": "its processors were",
    "cp_busy": "CP's one thread was",
    "busiest_guest_busy": "one guest's CPUs were",
}


def with_limit(host: Json, span: Span, offered_per_s: float | None, dilation: float) -> Json:
    """Adds to `host` the threads that can be saturated while other processors idle.

    `offered_per_s` is the rate of clients that never wait. There is none if they never pause,
    and then no dilation helps: they take whatever it frees.
    """
    guests = [user for user in users_by_id(span.end).values() if user["guest"]]
    busiest_s = max(span.user_cpu_s[user["userid"]] / user["cpus"] for user in guests)
    host = host | {
        "cp_busy": round((span.end["cp_cpu_s"] - span.start["cp_cpu_s"]) / span.seconds, 3),
        "busiest_guest_busy": round(min(1.0, busiest_s / span.seconds), 3),
    }
    busy = max(host[part] for part in PARTS)
    limited, suggestion = busy >= CPU_LIMITED_SHARE, None
    # Dilation slows only cpsim down.
    others = host["cpu_busy"] - span.cpu_s / span.seconds / host["processors"]
    if limited and offered_per_s and span.transactions and others < COMFORTABLE_SHARE:
        unmet = max(1.0, offered_per_s * span.seconds / span.transactions)
        suggestion = min(MOST_DILATION, math.ceil(dilation * busy * unmet / COMFORTABLE_SHARE))
    return host | {"cpu_limited": limited, "suggested_dilation": suggestion}


def explain(host: Json) -> str:
    part = max(PARTS, key=lambda part: host.get(part, 0))
    text = (
        f"limited by host CPU ({PARTS[part]} {host[part]:.0%} busy), "
        "so its rate says little about memory"
    )
    dilation = host.get("suggested_dilation")
    return f"{text}; try --set run.dilation={dilation}" if dilation else text
