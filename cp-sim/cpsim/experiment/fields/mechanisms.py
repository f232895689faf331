"""What the virtio balloon, free page reporting and merging did, as fields of a result."""

from cpbase.sample import Sample, UserSample, users_by_id
from cpbase.units import PAGES_PER_MIB
from cpsim.config.experiment import Experiment
from cpsim.experiment.span import Span
from cpsim.types import Json


def point(experiment: Experiment, tick: Span) -> Json:
    """What a point of the series gains from the mechanisms that are in use."""
    sizes, rates = {}, []
    if any(user["balloon"] for user in tick.end["users"]):
        sizes["balloon"] = sum(map(virtio_balloon_pages, tick.end["users"]))
        rates += ["ballooned_pages", "balloon_frames_freed"]
        rates += ["reported_pages", "reported_frames_freed"]
    if experiment.run.mode.ksm:
        sizes["ksm_shared"] = tick.end["ksm"]["pages_shared"]
        sizes["ksm_sharing"] = tick.end["ksm"]["pages_sharing"]
        rates += ["ksm_merges", "cow_breaks"]
    return {
        **{f"{name}_per_s": round(tick.rate(name)) for name in rates},
        **{f"{name}_mib": round(pages / PAGES_PER_MIB, 1) for name, pages in sizes.items()},
    }


def virtio_balloon_pages(user: UserSample) -> int:
    return user["balloon"]["actual_pages"] if user["balloon"] else 0


def refaults(span: Span) -> int | None:
    """None unless every server's kernel counted throughout: a part would pass for the whole."""
    total = 0
    for userid in span.tallies:
        (resets, before), (later_resets, after) = (
            _refaults(sample, userid) for sample in (span.start, span.end)
        )
        if before is None or after is None or after < before or resets != later_resets:
            return None
        total += after - before
    return total


def _refaults(sample: Sample, userid: str) -> tuple[int, int | None]:
    user = users_by_id(sample)[userid]
    return user["resets"], user["stats"]["refaults"] if user["stats"] else None
