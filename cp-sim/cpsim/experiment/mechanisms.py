"""What the balloons, free page reporting and merging did, as fields of a result."""

from collections.abc import Iterable

from cpsim.experiment.bench import Json
from cpsim.experiment.span import Span
from vmrm.sample import Sample, UserSample, users_by_id

# A balloon does most of its work before the measured interval.
WHOLE_RUN_COUNTERS = ("diag10_pages", "ballooned_pages", "balloon_frames_freed")


def refaults(span: Span, userid: str) -> int | None:
    """None unless the same kernel gave its count at both ends of the span."""
    start, end = (users_by_id(sample)[userid] for sample in (span.start, span.end))
    before, after = _refaults(start), _refaults(end)
    if before is None or after is None or start["resets"] != end["resets"]:
        return None
    return after - before


def total(counts: Iterable[int | None]) -> int | None:
    """A sum that lacks a guest would pass for that of them all."""
    every = list(counts)
    known = [count for count in every if count is not None]
    return sum(known) if len(known) == len(every) else None


def merging(sample: Sample) -> Json | None:
    """KSM's controls and counters, if it has ever run."""
    ksm = sample["ksm"]
    return dict(ksm) if ksm["run"] or ksm["full_scans"] or sample["counters"]["ksm_merges"] else None


def virtio_balloon_pages(user: UserSample) -> int:
    return user["balloon"]["actual_pages"] if user["balloon"] else 0


def _refaults(user: UserSample) -> int | None:
    return user["stats"]["refaults"] if user["stats"] else None
