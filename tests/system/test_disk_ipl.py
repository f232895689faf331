"""Guests that boot from a disk's boot record, on raw and qcow2 images."""

import hashlib
import json
import os
import socket
from contextlib import suppress

import pytest

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim.image.files import clone
from tests.support import DEADLINE_S, disk_node, eventually, load_system, sparse_image
from tests.system.bootable import make_bootable

pytestmark = pytest.mark.guests

ENTRY = """
USER {} NOPASS 128M 1G G
 IPL 201 {}
 MDISK 0201 3390 0001 0100 VOL{} MR
 MDISK 0202 3390 0101 0100 VOL{} MR
"""


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    return make_bootable(tmp_path_factory.mktemp("images") / "golden.img")


def digest(path):
    return hashlib.sha256(path.read_bytes()).digest()


def site_on(golden, folder, **ipl_options):
    """Each user has a clone of its own."""
    entries = (ENTRY.format(user, options, user, user) for user, options in ipl_options.items())
    (folder / "user.direct").write_text("".join(entries))
    lines = ["[system]", "disk_delay = false", f"backing_files = '{golden}'"]
    lines += ["[directory]", "file = 'user.direct'"]
    for user in ipl_options:
        clone(golden, folder / f"{user}.qcow2")
        lines += [f"[users.{user}]", f"minidisks = {{ 0201 = '{user}.qcow2' }}"]
    (folder / "system.toml").write_text("\n".join(lines))
    return folder / "system.toml"


def restarted(system, userid, restart):
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    before = system.shell(userid, boot_id)
    with suppress(RunError):  # the connection goes down with the guest
        restart()

    def is_back():
        with suppress(RunError):
            return system.shell(userid, boot_id) != before

    eventually(is_back)
    return system.shell(userid, "cat /proc/cmdline").split()


def test_loadparm_parm_and_the_mode_reach_the_kernel_at_every_boot(golden, tmp_path, boot):
    site = site_on(golden, tmp_path, ONE="LOADPARM 2 PARM mine=Yes")
    system = boot(load_system(site, None, ["run.mode=cmma-unused"])[0])
    line = system.shell("ONE", "cat /proc/cmdline").split()
    assert line[-5:] == ["entry=2", "console=ttysclp0", "cmma=on", "page_discard=off", "mine=Yes"]
    assert "IPLSYS=DEV 0201" in system.issue("INDICATE USER ONE").text
    assert restarted(system, "ONE", lambda: system.execute("ONE", ["reboot", "-f"])) == line
    assert restarted(system, "ONE", lambda: system.issue("FOR ONE CMD IPL")) == line

    other = restarted(system, "ONE", lambda: system.issue("FOR ONE CMD IPL 201 PARM OTHER=1"))
    assert other[-5:] == ["entry=1", *line[-4:-1], "other=1"]
    assert "0202 has no boot record" in system.command("FOR ONE CMD IPL 202").text
    assert "PARM holds 64" in system.command(f"FOR ONE CMD IPL 201 PARM {'x' * 30}").text


def test_a_reboot_loads_what_zipl_last_installed(golden, tmp_path, boot):
    system = boot(load_system(site_on(golden, tmp_path, ONE=""))[0])
    install = "sed -i 's|/mnt||;s/entry=1/entry=new/' /boot/zipl.conf; zipl -c /boot/zipl.conf"
    system.shell("ONE", install)
    assert "entry=new" in restarted(system, "ONE", lambda: system.execute("ONE", ["reboot"]))


def test_clones_keep_their_own_data_when_cp_is_killed_and_the_base_stays(golden, tmp_path, boot):
    site, before = site_on(golden, tmp_path, ONE="", TWO=""), digest(golden)
    data = {user: os.urandom(3 * MIB + 1) for user in ("ONE", "TWO")}
    system = boot(load_system(site)[0])
    for user, own in data.items():
        assert system.execute(user, ["sh", "-c", "cat >/own && sync"], stdin=own).status == 0
    os.kill(system.cp_pid, 9)
    os.waitid(os.P_PID, system.cp_pid, os.WEXITED | os.WNOWAIT)

    system = boot(load_system(site)[0])
    for user, own in data.items():
        assert system.execute(user, ["cat", "/own"]).stdout == own
    assert digest(golden) == before
    assert (tmp_path / "ONE.qcow2").stat().st_size < 16 * MIB

    read = "echo 3 >/proc/sys/vm/drop_caches; cat /own >/dev/null"
    hits = system.user("TWO")["counters"]["mdc_hits"]
    system.shell("TWO", read)
    assert system.user("TWO")["counters"]["mdc_hits"] > hits


def test_a_base_that_is_cut_under_a_guest_gives_errors_and_not_zeros(golden, tmp_path, boot):
    base = sparse_image(tmp_path / "base.img", 8)
    clone(base, tmp_path / "data.qcow2")
    site = site_on(golden, tmp_path, ONE="")
    settings = [f"users.ONE.minidisks.0202={tmp_path}/data.qcow2", "system.backing_files=/"]
    system = boot(load_system(site, None, settings)[0])
    read = ["dd", f"if={disk_node(0x202)}", "of=/dev/null", "iflag=direct", "count=1"]
    assert system.execute("ONE", read).status == 0
    os.truncate(base, MIB)
    assert system.execute("ONE", [*read, "skip=9000"]).status == 1


def test_a_guest_cannot_turn_its_raw_disk_into_a_qcow2_image(site):
    system = site("USER ONE NOPASS 128M\n MDISK 0201 3390 1 10 VOL MR\n")
    write = ["dd", f"of={disk_node(0x201)}", "bs=512", "iflag=fullblock", "conv=fsync"]
    assert system.execute("ONE", write, stdin=b"QFI\xfb".ljust(512)).status == 1
    assert system.execute("ONE", write, stdin=b"QFI!".ljust(512)).status == 0


def test_a_workload_runs_on_a_users_image_and_the_result_says_what_each_did(
    golden, tmp_path, cpsim
):
    before = digest(golden)
    (tmp_path / "own.toml").write_text(f"""
        system = {{ storage = "512M", xstor = "0", paging = "256M", disk_delay = false }}
        servers = {{ count = 1, storage = "128M", image = '{golden}' }}
        workload = {{ files = 4, think = "50ms" }}
        run = {{ mode = "cmma", measure = "6s", settle = "0s", prime = "guest" }}
        groups.plain = {{}}
        groups.free = {{ mode = "cmma-unused" }}
        groups.silent = {{ mode = "none" }}
    """)
    done = cpsim("run", tmp_path / "own.toml", "--out", tmp_path / "out")
    assert done.returncode in (0, 3), done.stderr
    (run,) = json.loads((tmp_path / "out/result.json").read_text())["runs"]
    assert [guest["hints"] for guest in run["guests"]] == ["volatile", "unused", "none"]
    assert all(guest["transactions"] for guest in run["guests"]) and not run["problems"]
    assert digest(golden) == before


def test_the_agent_serves_nobody_in_the_guest(site):
    system = site("USER ONE NOPASS 128M\n")
    request = r"trap '' PIPE; exec 3<>/dev/tcp/10.0.2.15/1023; printf 'A\0\0\0\002idR\0\0\0\0' >&3"
    done = system.execute("ONE", ["bash", "-c", f"{request}; echo sent; timeout 9 cat <&3"])
    assert done.stdout == b"sent\n"


def test_only_a_guest_that_was_given_a_network_reaches_the_host(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        users = "USER OUT NOPASS 128M\nUSER IN NOPASS 128M\n"
        system = site(users, "users.OUT.network=true")
        call = ["bash", "-c", f"echo hello >/dev/tcp/10.0.3.2/{server.getsockname()[1]}"]
        assert system.execute("IN", call).status
        system.execute("OUT", call)
        server.settimeout(DEADLINE_S)
        with server.accept()[0] as connection:
            assert connection.recv(100) == b"hello\n"
