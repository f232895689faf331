"""A guest's own statistics, which arrive at their own pace and can stop."""

from vmrm.sample import GuestStats, UserSample

# Older statistics count as missing: the guest has stopped answering.
STALE_S = 30.0


def fresh_stats(user: UserSample) -> GuestStats | None:
    stats = user["stats"]
    return stats if stats and stats["age_s"] <= STALE_S else None


def rise(before: int | None, now: int | None) -> int | None:
    return None if before is None or now is None or now < before else now - before
