"""Joins what the balloon policies and the scanner's tuner decide into one decision."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cpbase.sample import Sample
from vmrm.alarms import Alarms
from vmrm.decision import Decision, GuestDecision, Policy
from vmrm.ksm.tuning import Tuner
from vmrm.observation import observe
from vmrm.real_size import with_real_sizes


class Manager:
    """Each guest belongs to at most one policy. Without a tuner, the scanner is left alone."""

    def __init__(
        self,
        first: Sample,
        policies: Sequence[Policy],
        tuner: Tuner | None,
        floor_pages: int,
        usable_pages: Mapping[str, int],
    ) -> None:
        self._alarms = Alarms(first, floor_pages)
        self._usable_pages = usable_pages
        self._previous = first
        self._policies = policies
        self._tuner = tuner
        self._owners: dict[str, Policy] = {}

    def decide(self, sample: Sample) -> Decision:
        sample = with_real_sizes(sample, self._usable_pages)
        parts = [policy.decide(sample) for policy in self._policies]
        self._owners = {
            guest.userid: policy
            for policy, part in zip(self._policies, parts, strict=True)
            for guest in part.guests
        }
        decision = _joined(parts) if parts else self._without_balloons(sample)
        warnings = decision.warnings | self._alarms.after(sample, decision.guests)
        self._previous, decision = sample, replace(decision, warnings=warnings)
        if self._tuner is None or decision.ksm:
            return decision
        ksm = self._tuner.tune(sample)
        told = ksm.changed or not parts
        reason = f"{decision.reason}; {ksm.reason}" if told else decision.reason
        return replace(decision, ksm=ksm, reason=reason)

    def delivered(self, message: GuestDecision) -> None:
        self._owners[message.userid].delivered(message)

    def _without_balloons(self, sample: Sample) -> Decision:
        seen = observe(self._previous, sample)
        pressure = round(seen.pressure_per_s, 1)
        return Decision(sample["time_s"], "none", seen.shortage, seen.situation, pressure)


def _joined(parts: Sequence[Decision]) -> Decision:
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        policy="+".join(part.policy for part in parts),
        reason=". ".join(f"{part.policy}: {part.reason}" for part in parts),
        guests=tuple(guest for part in parts for guest in part.guests),
        growth_pending=any(part.growth_pending for part in parts),
        ksm=next((part.ksm for part in parts if part.ksm), None),
        policy_sha256=next((part.policy_sha256 for part in parts if part.policy_sha256), None),
        error=next((part.error for part in parts if part.error), None),
        warnings={kind: text for part in parts for kind, text in part.warnings.items()},
    )
