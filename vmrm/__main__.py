"""`python -m vmrm SETTINGS SOCKET DECISIONS`, which CP starts as the user VMRMSVM."""

import logging
import sys
from pathlib import Path

from cpbase.errors import FileError
from vmrm.assembly import make_tuner
from vmrm.control import ControlClient, ControlError, CpEndedError
from vmrm.service import Service, log
from vmrm.settings import VmrmSpec


def run(settings: Path, socket: Path, decisions: Path) -> None:
    spec = VmrmSpec.read(settings)
    tuner = make_tuner(spec)
    with (
        ControlClient(socket, timeout_s=None) as control,
        decisions.open("a", encoding="utf-8") as decided,
    ):
        try:
            service = Service(control, spec, tuner, decided)
            while True:
                service.decide()
        except CpEndedError:
            log.info("CP has ended")


def main() -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s VMRM %(message)s")
    try:
        run(*map(Path, sys.argv[1:]))
    except (FileError, ControlError, OSError) as error:
        log.error("%s", error)
        return 2 if isinstance(error, FileError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
