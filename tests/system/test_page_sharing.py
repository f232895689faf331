"""Merging under Linux and Apache: the host's memory falls, and every byte stays right."""

import random
import socket
from http.client import HTTPConnection

import pytest

from cpbase.units import MIB, PAGE_BYTES
from cpsim.spec import DiskSpec
from tests.support import DEADLINE_S, eventually, linux, small_system, tool

pytestmark = pytest.mark.guests

USERS = ("LINUX01", "LINUX02")
BODY = random.Random(1).randbytes(12 * MIB)
BODY_PAGES = len(BODY) // PAGE_BYTES


def fetch(system, userid):
    connection = HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.settimeout(DEADLINE_S)
        connection.sock.connect(str(system.http_socket(userid)))
        connection.request("GET", "/body")
        return connection.getresponse().read()


def order(system, command):
    response = system.command(command)
    assert response.rc == 0, response.text


def ksm(system):
    return system.sample()["ksm"]


@pytest.fixture
def system(boot, tmp_path):
    files, image = tmp_path / "files", tmp_path / "web.img"
    files.mkdir()
    (files / "body").write_bytes(BODY)
    (files / "body").chmod(0o644)
    tool("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-d", files, image, "24M")
    fields = {"disks": (DiskSpec(0x0200, image),), "parameters": ("cpsim.web=0200", "cmma=off")}
    return boot(
        small_system(*(linux(userid, **fields) for userid in USERS), storage_bytes=256 * MIB)
    )


def test_host_memory_falls_and_rises_again_while_bodies_stay_right(system):
    def assert_serving():
        assert all(fetch(system, userid) == BODY for userid in USERS)

    def host_pages():
        return system.host_memory().shared_bytes // PAGE_BYTES

    def frames_in_use():
        sample = system.sample()
        return sum(user["resident_pages"] for user in sample["users"]) + sample["ksm"]["frames"]

    assert_serving()
    before, frames_before = host_pages(), frames_in_use()

    order(system, "SET KSM RUN 1 PAGES 2000 SLEEP 20")
    eventually(lambda: ksm(system)["frames"] > BODY_PAGES)
    eventually(lambda: before - host_pages() > BODY_PAGES and ksm(system)["full_scans"] >= 4)
    order(system, "SET KSM RUN 0")
    # The host's books and CP's agree, which they would not if either left out the shared frames.
    assert ksm(system)["frames"] > BODY_PAGES
    assert before - host_pages() == pytest.approx(frames_before - frames_in_use(), abs=512)

    # Sending a merged page does not copy it.
    copies = system.sample()["counters"]["cow_breaks"]
    assert_serving()
    assert system.sample()["counters"]["cow_breaks"] - copies < BODY_PAGES / 2
    assert all(system.user(userid)["shared_pages"] > BODY_PAGES for userid in USERS)

    # One guest writes over its former page cache, and the other keeps its own.
    overwrite = "echo 1 >/proc/sys/vm/drop_caches; mount -o remount,size=64m /tmp; "
    system.shell(USERS[0], overwrite + f"head -c {48 * MIB} /dev/zero >/tmp/zeros; rm /tmp/zeros")
    assert system.sample()["counters"]["cow_breaks"] - copies > BODY_PAGES / 2
    assert_serving()

    order(system, "SET KSM RUN 2")
    eventually(lambda: ksm(system)["pages_shared"] == 0)
    assert host_pages() >= before
    assert_serving()
