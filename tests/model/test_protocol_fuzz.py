"""Nothing that a client sends stops CP, and every line gets one reply."""

import json
import socket
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cpsim.spec import ModelSpec
from tests.support import DEADLINE_S, fuzzed, small_system

PLAN = {"connections": 1, "prime": False, "think_s": 1, "think_sd_s": 0, "timeout_s": 9, "seed": 1}
REQUESTS = [
    {"op": "command", "user": "LINUX01", "text": "QUERY NAMES"},
    {"op": "sample", "at_s": 0, "census": True},
    {"op": "maps", "cells": 8, "probes": 8},
    {"op": "clock", "speed": 1, "paused": False, "step_s": 0.001},
    {"op": "disk_delay", "on": True},
    {"op": "workload", "action": "start", "servers": 1, **PLAN},
    {"op": "workload", "action": "balloon", "userid": "LINUX01"},
    {"op": "workload", "action": "take"},
    {"op": "saved_system", "action": "start", "user": "LINUX01", "from": "LINUX01"},
]
values = st.one_of(
    st.sampled_from([None, True, 0, -1, 1, 65535, 2**32 - 1, 2**64 - 1, 1e308, -1e308, 1e-300]),
    st.sampled_from([[], {}, "", "linux01", "VMRMSVM", "\x00", "é" * 99]),
    st.text(max_size=8),
)


@st.composite
def damaged_requests(draw):
    request = draw(st.sampled_from(REQUESTS))
    # A later time would rightly hold the reply back.
    keys = st.sampled_from(sorted(request.keys() - {"at_s"}))
    line = json.dumps(request | draw(st.dictionaries(keys, values, max_size=2))).encode()
    return line[: draw(st.sampled_from([None, None, None, 1, 9, -1]))]


@pytest.fixture(scope="module")
def system(boot_shared):
    return boot_shared(replace(small_system(), model=ModelSpec()))


@fuzzed(300)
@example([json.dumps(REQUESTS[5] | {"connections": 2**64 - 1}).encode()])
@given(st.lists(damaged_requests() | st.binary(max_size=30), min_size=1, max_size=4))
def test_each_line_gets_a_reply(system, lines):
    sent = b"\n".join([*lines, b'{"op": "sample"}\n'])
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(DEADLINE_S)
        client.connect(str(system.directory.control_socket))
        client.sendall(sent)
        client.shutdown(socket.SHUT_WR)
        replies = [json.loads(line) for line in client.makefile("rb")]
    assert len(replies) == sent.count(b"\n")
    assert replies[-1]["users"][0]["logged_on"]
