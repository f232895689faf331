"""VMRM's command line."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, cast, get_args

from vmrm.config import is_userid_pattern
from vmrm.decision import BalloonKind, PolicyName
from vmrm.mom.fields import Interface
from vmrm.sample import PAGES_PER_MIB


class Rule(NamedTuple):
    pattern: str
    policy: PolicyName
    balloon: BalloonKind


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m vmrm", description="Moves guests' balloons, and tunes page merging."
    )
    add = parser.add_argument
    add("--socket", type=Path, required=True, help="CP's control socket")
    add("--config", type=Path, required=True, help="the VMRM CONFIG file")
    add("--decisions", type=Path, required=True, help="the log to append to")
    add("--floor-pages", type=_least(0, int), default=64 * PAGES_PER_MIB, help="least guest size")
    add("--interval-s", type=_least(1e-9), default=30.0, help="time between decisions")
    add("--overask", type=_least(0), default=0.0, help="extra pages to ask for each one paged out")
    add("--dilation", type=_least(1), default=1.0, help="how far times and the load are stretched")
    add(
        "--manage",
        type=_rules,
        default="*=classic/cmm1",
        metavar="USERID=POLICY/BALLOON,...",
        help="for the guests that NOTIFY MEMORY names; the first match counts",
    )
    add(
        "--usable-pages",
        type=_size_of,
        action="append",
        default=[],
        metavar="USERID=PAGES",
        help="if less than its storage",
    )
    add("--policy", type=Path, action="append", default=[], help="a MOM policy's file or folder")
    add("--history", type=_least(1, int), default=10, help="samples that a MOM policy averages")
    add("--interface", choices=get_args(Interface), default="libvirt", help="whose units MOM gets")
    add("--ksm", choices=("ksmtuned", "fixed"), help="how to tune the page scanner, if at all")
    add("--ksm-conf", type=Path, help="a ksmtuned.conf")
    add("--ksm-interval-s", type=_least(0), help="in place of KSM_MONITOR_INTERVAL")
    add("--ksm-scale", type=_least(1), default=1.0, help="divides the scanner's sleep")
    add("--ksm-pages", type=_least(0, int), default=100, help="a fixed pages_to_scan")
    add("--ksm-sleep-ms", type=_least(0, int), default=20, help="a fixed sleep_millisecs")
    return parser.parse_args()


def _least(least: float, kind: Callable[[str], float] = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least:g}")
        return kind(text)

    return number


def _size_of(text: str) -> tuple[str, int]:
    userid, _, pages = text.partition("=")
    return userid, int(pages)


def _rules(text: str) -> list[Rule]:
    rules = []
    for entry in filter(None, text.split(",")):
        pattern, _, choice = entry.partition("=")
        policy, _, balloon = choice.partition("/")
        is_known = policy in get_args(PolicyName) and balloon in get_args(BalloonKind)
        if not (is_known and is_userid_pattern(pattern)):
            raise argparse.ArgumentTypeError(f"{entry!r} is not like LINUX*=mom/virtio")
        rules.append(Rule(pattern, cast(PolicyName, policy), cast(BalloonKind, balloon)))
    return rules
