"""Under time dilation a policy must see the rates that it would see without."""

from cpbase.sample import Sample


def undilated(sample: Sample, dilation: float) -> Sample:
    """The sample by a clock that runs `dilation` times slower than CP's."""
    seen = sample.copy()
    seen["time_s"] /= dilation
    if "paging_busy_s" in seen:
        seen["paging_busy_s"] /= dilation
    seen["users"] = [user.copy() for user in sample["users"]]
    for user in seen["users"]:
        if stats := user.get("stats"):
            user["stats"] = {**stats, "age_s": stats["age_s"] / dilation}
    return seen
