"""No guest can keep the others from the host's cores."""

import os
import signal

import pytest

from tests.support import linux, small_system

pytestmark = pytest.mark.guests

GREEDY, OTHER = "GREEDY", "OTHER"


@pytest.fixture(scope="module")
def system(boot_shared):
    """CP sees one core, so there is one turn at a time, even for the two CPUs of a guest."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return boot_shared(small_system(linux(GREEDY, cpus=2), linux(OTHER)))
    finally:
        os.sched_setaffinity(0, cores)


def test_a_guest_that_never_waits_lets_the_others_run(system):
    loop = "setsid sh -c 'while :; do :; done' </dev/null >/dev/null 2>&1 & echo $!;"
    loops = system.shell(GREEDY, loop * 2).split()
    assert system.shell(OTHER, "echo served") == "served\n"
    system.shell(GREEDY, f"kill {' '.join(loops)}")


def test_a_stopped_qemu_lets_the_others_run(system):
    pid = system.user(GREEDY)["pid"]
    for _ in range(5):
        # A guest is still in its turn just after it has answered.
        system.shell(GREEDY, "true")
        os.kill(pid, signal.SIGSTOP)
        try:
            assert system.shell(OTHER, "echo served") == "served\n"
        finally:
            os.kill(pid, signal.SIGCONT)
