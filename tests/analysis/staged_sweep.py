"""A program: a parallel sweep whose runs are stand-ins, named by its arguments.

A run that is to be interrupted writes its worker's pid to the file `held`, and stays there.
"""

import os
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

from cpsim.sweep import workers


def hold():
    Path("held").write_text(str(os.getpid()))
    while True:
        time.sleep(0.05)


class SlowToSend:
    def __reduce__(self):
        hold()


def attempt(name, _engine):
    if name == "reporting":
        return SlowToSend()
    if name == "failing-clean-up":
        try:
            hold()
        finally:
            raise OSError("the clean-up failed")
    if name == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "bug":
        raise LookupError("a bug")
    return name.upper()


workers._attempt = attempt  # Each worker imports this file too.

if __name__ == "__main__":
    with closing(workers.in_processes(sys.argv[1:], "model", 2)) as outcomes:
        for name, outcome in outcomes:
            print(name, outcome)
