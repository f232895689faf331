"""When a worker that completes nothing counts as stalled."""

import json

import pytest

from cpsim.torture.output import ProgramOutput


def lines_until_a_stall(progress, waiting_s, busy_s):
    """The reader waits for each line, and is then busy with it. None if 400 show no stall."""
    now = 1.0
    output = ProgramOutput(lambda: now)
    for line in range(400):
        now += waiting_s
        # A long line comes in pieces.
        output.feed(json.dumps({"progress": progress(line)}).encode())
        output.await_more()
        try:
            output.feed(b"\n")
        except TimeoutError:
            return line
        now += busy_s
        output.await_more()
    return None


@pytest.mark.parametrize(
    ("waiting_s", "busy_s", "lines"),
    [(0.5, 0, 181), (10, 0, 10), (0, 15, 181)],
    ids=["in step", "slow guest", "slow reader"],
)
def test_one_stuck_worker_stalls_after_90_s_in_the_guest(waiting_s, busy_s, lines):
    assert lines_until_a_stall(lambda line: [line, 7], waiting_s, busy_s) == lines


def test_a_reader_that_falls_behind_does_not_blame_the_guest():
    """An operation takes 10 s in the guest, and the reader needs 300 s for those lines."""
    assert lines_until_a_stall(lambda line: [line // 20], 0, 15) is None
