"""Puts together the policies and the tuner that VMRM's settings name."""

from functools import cache
from pathlib import Path

from cpbase.sample import Sample
from cpbase.units import PAGE_BYTES
from vmrm.classic.policy import FairSharePolicy
from vmrm.config import matches
from vmrm.decision import BalloonKind, Policy, PolicyName
from vmrm.guarded.policy import GuardedPolicy
from vmrm.ksm.conf import KsmtunedConf, load_conf
from vmrm.ksm.tuning import FixedControls, Ksmtuned, Tuner, scaled_sleep
from vmrm.manager import Manager
from vmrm.mom.in_force import PolicyFiles
from vmrm.mom.policy import MomPolicy
from vmrm.settings import ManagedGuests, VmrmSpec


def make_tuner(spec: VmrmSpec) -> Tuner | None:
    ksm, dilation = spec.ksm, spec.dilation
    if not ksm:
        return None
    if ksm.fixed:
        pages, sleep_ms = ksm.fixed
        return FixedControls(pages, scaled_sleep(sleep_ms, ksm.scale))
    conf = load_conf(Path(ksm.conf)) if ksm.conf else KsmtunedConf()
    interval_s = conf.interval_s if ksm.interval_s is None else ksm.interval_s / dilation
    return Ksmtuned(conf, interval_s, ksm.scale / dilation)


def make_manager(spec: VmrmSpec, tuner: Tuner | None, first: Sample) -> Manager:
    floor_pages = spec.floor_bytes // PAGE_BYTES

    @cache
    def rule_for(userid: str) -> ManagedGuests | None:
        matching = (rule for rule in spec.guests if matches(rule.pattern, userid))
        return next(matching, None) if any(matches(p, userid) for p in spec.notify) else None

    def kind_of(userid: str) -> BalloonKind:
        rule = rule_for(userid)
        assert rule, "a policy asks only about the guests that it manages"
        return rule.balloon

    def make_policy(name: PolicyName) -> Policy:
        def manages(userid: str) -> bool:
            rule = rule_for(userid)
            return rule is not None and rule.policy == name

        if name == "classic":
            return FairSharePolicy(first, manages, floor_pages, kind_of, spec.overask)
        if name == "guarded":
            return GuardedPolicy(first, manages, floor_pages, kind_of)
        scale = spec.ksm.scale / spec.dilation if spec.ksm and not spec.ksm.fixed else None
        files = PolicyFiles([*map(Path, spec.policy_paths)])
        return MomPolicy(
            first, manages, floor_pages, kind_of, files, spec.history, scale, spec.interface
        )

    policies = map(make_policy, dict.fromkeys(rule.policy for rule in spec.guests))
    return Manager(first, [*policies], tuner, floor_pages, spec.usable_pages)
