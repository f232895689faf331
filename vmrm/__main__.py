"""`python -m vmrm`, which CP starts as the user VMRMSVM."""

import argparse
import logging
import math
import sys
from functools import partial
from pathlib import Path

from vmrm.config import load_config
from vmrm.control import ControlClient, ControlError, CpEndedError
from vmrm.policy import FairSharePolicy
from vmrm.sample import PAGES_PER_MIB
from vmrm.service import log, serve
from vmrm.textfile import FileError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m vmrm", description="Moves guests' CMM balloons.")
    parser.add_argument("--socket", type=Path, required=True, help="CP's control socket")
    parser.add_argument("--config", type=Path, required=True, help="the VMRM CONFIG file")
    parser.add_argument("--decisions", type=Path, required=True, help="the log to append to")
    parser.add_argument(
        "--floor-pages", type=int, default=64 * PAGES_PER_MIB, help="least guest size; 0 for none"
    )
    parser.add_argument("--interval-s", type=float, default=30.0, help="time between decisions")
    parser.add_argument(
        "--overask", type=float, default=0.0, help="extra pages to ask for, for each one paged out"
    )
    parser.add_argument(
        "--dilation",
        type=float,
        default=1.0,
        help="how far the interval and the load are stretched",
    )
    arguments = parser.parse_args()
    if not 1 <= arguments.dilation < math.inf:
        parser.error("--dilation must be 1 or more")
    if not 0 <= arguments.overask < math.inf:
        parser.error("--overask must be 0 or more")
    if arguments.floor_pages < 0:
        parser.error("--floor-pages must be 0 or more")
    if not 0 < arguments.interval_s < math.inf:
        parser.error("--interval-s must be more than 0")
    return arguments


def run(arguments: argparse.Namespace) -> None:
    config = load_config(arguments.config)
    for statement in config.no_effect:
        log.info("line %d has no effect: %s", statement.line, statement.text)
    log.info("managing the memory of: %s", " ".join(config.notify) or "nobody")
    policy = partial(
        FairSharePolicy,
        manages=config.notifies,
        floor_pages=arguments.floor_pages,
        overask=arguments.overask,
    )
    with (
        ControlClient(arguments.socket, timeout_s=None) as control,
        arguments.decisions.open("a", encoding="utf-8") as decisions,
    ):
        try:
            serve(control, policy, arguments.interval_s, decisions, arguments.dilation)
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
