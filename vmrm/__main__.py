"""`python -m vmrm`, which CP starts as the user VMRMSVM."""

import argparse
import logging
import sys
from functools import cache, partial

from vmrm.config import VmrmConfig, load_config, matches
from vmrm.control import ControlClient, ControlError, CpEndedError
from vmrm.decision import BalloonKind, Policy, PolicyName
from vmrm.guarded.policy import GuardedPolicy
from vmrm.ksm.conf import KsmtunedConf, load_conf
from vmrm.ksm.tuning import FixedControls, Ksmtuned, Tuner, scaled_sleep
from vmrm.manager import Manager
from vmrm.mom.in_force import PolicyFiles
from vmrm.mom.policy import MomPolicy
from vmrm.options import Rule, parse_arguments
from vmrm.policy import FairSharePolicy
from vmrm.sample import Sample
from vmrm.service import log, serve
from vmrm.textfile import FileError


def make_tuner(options: argparse.Namespace) -> Tuner | None:
    if options.ksm == "fixed":
        sleep_ms = scaled_sleep(options.ksm_sleep_ms, options.ksm_scale)
        return FixedControls(options.ksm_pages, sleep_ms)
    if options.ksm is None:
        return None
    conf = load_conf(options.ksm_conf) if options.ksm_conf else KsmtunedConf()
    given_s = options.ksm_interval_s
    interval_s = conf.interval_s if given_s is None else given_s / options.dilation
    return Ksmtuned(conf, interval_s, options.ksm_scale / options.dilation)


def make_manager(
    options: argparse.Namespace, config: VmrmConfig, tuner: Tuner | None, first: Sample
) -> Manager:
    rules: list[Rule] = options.manage

    @cache
    def rule_for(userid: str) -> Rule | None:
        matching = (rule for rule in rules if matches(rule.pattern, userid))
        return next(matching, None) if config.notifies(userid) else None

    def kind_of(userid: str) -> BalloonKind:
        rule = rule_for(userid)
        return rule.balloon if rule else "cmm1"

    def make_policy(name: PolicyName) -> Policy:
        def manages(userid: str) -> bool:
            rule = rule_for(userid)
            return rule is not None and rule.policy == name

        if name == "classic":
            return FairSharePolicy(first, manages, options.floor_pages, options.overask, kind_of)
        if name == "guarded":
            return GuardedPolicy(first, manages, options.floor_pages, kind_of)
        scale = options.ksm_scale / options.dilation if options.ksm == "ksmtuned" else None
        files = PolicyFiles(options.policy)
        return MomPolicy(
            first,
            manages,
            options.floor_pages,
            kind_of,
            files,
            options.history,
            scale,
            options.interface,
        )

    names = dict.fromkeys(rule.policy for rule in rules)
    return Manager(
        first,
        [make_policy(name) for name in names],
        tuner,
        options.floor_pages,
        dict(options.usable_pages),
    )


def run(options: argparse.Namespace) -> None:
    config = load_config(options.config)
    for statement in config.no_effect:
        log.info("line %d has no effect: %s", statement.line, statement.text)
    log.info("managing the memory of: %s", " ".join(config.notify) or "nobody")
    manager = partial(make_manager, options, config, make_tuner(options))
    with (
        ControlClient(options.socket, timeout_s=None) as control,
        options.decisions.open("a", encoding="utf-8") as decisions,
    ):
        try:
            serve(control, manager, options.interval_s, decisions, options.dilation)
        except CpEndedError:
            log.info("CP has ended")


def main() -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s VMRM %(message)s")
    try:
        run(parse_arguments())
    except (FileError, ControlError, OSError) as error:
        log.error("%s", error)
        return 2 if isinstance(error, FileError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
