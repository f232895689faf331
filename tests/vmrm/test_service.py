"""The VMRM process and the control client, against a socket with a virtual clock."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.vmrm.toy_cp import ToyCp
from vmrm.control import ControlClient, ControlError, CpEndedError
from vmrm.settings import KsmSpec, ManagedGuests, VmrmSpec


@pytest.fixture
def listener(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("cp")
        server.listen()
        server.settimeout(60)
        yield server


def play_cp(listener, cp, until_s):
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as requests:
        for request in map(json.loads, requests):
            if request["op"] == "command":
                _, userid, text = request["text"].split(maxsplit=2)
                cp.smsg(userid, text, request["user"])
                reply = {"rc": 0, "lines": []}
            elif request["at_s"] > until_s:
                return
            else:
                cp.advance(request["at_s"] - cp.time_s)
                reply = cp.sample()
            connection.sendall(json.dumps(reply).encode() + b"\n")


def run_vmrm(directory, **fields):
    spec = VmrmSpec(
        ("LINUX*",), (ManagedGuests("*", "classic", "cmm1"),), interval_s=3600, **fields
    )
    (directory / "settings").write_text(spec.to_json())
    argv = [sys.executable, "-m", "vmrm", "settings", "cp", "decisions"]
    return subprocess.run(argv, cwd=directory, capture_output=True, text=True, timeout=60)


def test_vmrm_follows_cps_clock_logs_reasons_and_ends_with_cp(tmp_path, listener):
    cp = ToyCp()
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(play_cp, listener, cp, until_s=3 * 3600)
        done = run_vmrm(tmp_path)
        playing.result()
    assert done.returncode == 0, done.stderr
    assert cp.sizes_mib() == {64}
    assert "SMSG LINUX01 CMM SHRINK 49152" in done.stderr
    decisions = [json.loads(line) for line in (tmp_path / "decisions").read_text().splitlines()]
    assert [(d["time_s"], d["guests"][0]["action"]) for d in decisions] == [
        (3600, "shrink"),
        (7200, "hold"),
        (10800, "hold"),
    ]
    assert "the floor is 64 MiB" in decisions[0]["reason"]


def test_a_file_that_has_gone_is_named(tmp_path):
    done = run_vmrm(tmp_path, ksm=KsmSpec(conf="gone.conf"))
    assert done.returncode == 2 and "gone.conf: cannot read it" in done.stderr


def test_a_refusal_is_an_error(tmp_path, listener):
    with ControlClient(tmp_path / "cp") as control, listener.accept()[0] as cp:
        cp.sendall(b'{"error": "no such user"}\n')
        with pytest.raises(ControlError, match="no such user"):
            control.command("QUERY NAMES", user="NOBODY")


def test_a_late_reply_is_not_taken_for_the_next_one(tmp_path, listener):
    with ControlClient(tmp_path / "cp", timeout_s=0.05) as control:
        with pytest.raises(ControlError, match="in time"):
            control.sample()
        with pytest.raises(CpEndedError):
            control.sample()


def test_a_missing_socket_means_that_cp_has_ended(tmp_path):
    with pytest.raises(CpEndedError, match="not listening"):
        ControlClient(tmp_path / "gone" / "cp")
