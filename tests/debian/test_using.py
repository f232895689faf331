"""A Debian from `cpsim image`, as docs/linux.md has a newcomer use it."""

import os
import re
from pathlib import Path

import pytest

from cpsim.system import attach
from tests.support import eventually

pytestmark = [pytest.mark.guests, pytest.mark.long]


def reboot(guest):
    with attach(guest.name) as system:
        resets = system.user("LINUX01")["resets"]
        guest.cpsim("ssh", "LINUX01", "--", "reboot")
        eventually(lambda: system.user("LINUX01")["resets"] > resets)
    return guest.ssh("uname -r").strip()


class TestCpsimsKernel:
    @pytest.fixture(scope="class")
    @classmethod
    def guest(cls, debian):
        with debian("xfs.img", "servers.network=true") as running:
            yield running

    def test_it_is_up_with_volatile_pages(self, guest):
        assert guest.ssh("systemctl is-system-running --wait") == "running\n"
        assert int(re.search(r"VOLATILE=(\d+)", guest.cp("IND USER LINUX01"))[1]) > 1000
        assert guest.ssh("hostname") == "linux01\n"

    def test_ssh_passes_on_words_streams_and_status(self, guest):
        script = 'cat; echo "$1" >&2; exit 7'
        done = guest.cpsim("ssh", "linux01", "--", "sh", "-c", script, "", "a  $b", input="in")
        assert (done.stdout, done.stderr, done.returncode) == ("in", "a  $b\n", 7)
        assert guest.cpsim("ssh", "--login=postgres", "LINUX01", "whoami").stdout == "postgres\n"

    def test_a_folder_goes_in_and_comes_out(self, guest, tmp_path):
        file = Path("my data/-a b:c.bin")
        (tmp_path / file.parent).mkdir()
        (tmp_path / file).write_bytes(data := os.urandom(3_000_000))
        assert guest.cpsim("copy", tmp_path / file.parent, "LINUX01:/srv").returncode == 0
        assert guest.cpsim("copy", "LINUX01:/srv/my data", tmp_path / "back").returncode == 0
        assert (tmp_path / "back" / file.name).read_bytes() == data
        assert guest.cpsim("copy", "LINUX01:/absent", tmp_path).returncode == 1

    def test_a_host_key_that_the_agent_does_not_vouch_for_is_refused(self, guest):
        public = "/etc/ssh/ssh_host_ed25519_key.pub"
        guest.ssh(f"ssh-keygen -qt ed25519 -N '' -f /run/other; mount -B /run/other.pub {public}")
        done = guest.cpsim("ssh", "LINUX01", "true")
        guest.cpsim("exec", "LINUX01", "umount", public)
        assert done.returncode == 255
        assert "Host key verification failed" in done.stderr

    def test_no_key_stays_on_the_disk(self, guest):
        assert guest.ssh("find /root /home -xdev -name 'authorized_keys*'") == ""

    def test_apt_works(self, guest):
        assert "Hello, world!" in guest.ssh("apt-get update && apt-get install -y hello && hello")


class TestDebiansKernel:
    @pytest.fixture(scope="class")
    @classmethod
    def guest(cls, debian):
        with debian("stock.qcow2") as running:
            yield running

    def test_it_is_reported_as_giving_unused_hints_only(self, guest):
        assert "Debian" in guest.ssh("uname -v")
        assert "LINUX01: this kernel marks nothing volatile. It gives unused" in guest.started
        assert guest.ssh("systemctl is-system-running --wait") == "running\n"

    def test_it_obeys_shrink(self, guest):
        assert guest.cpsim("cp", "--as=VMRMSVM", "SMSG LINUX01 CMM SHRINK 20000").returncode == 0
        eventually(lambda: guest.ssh("cat /proc/sys/vm/cmm_pages") == "20000\n")

    def test_it_has_no_way_out(self, guest):
        assert guest.ssh("ip route show default") == ""

    def test_the_kit_installs_cpsims_kernel_beside_it(self, guest, cpsim, tmp_path):
        assert cpsim("image", "kit", "--out", tmp_path / "kit.tar.gz").returncode == 0
        assert guest.cpsim("copy", tmp_path / "kit.tar.gz", "LINUX01:").returncode == 0
        stock = guest.ssh("uname -r").strip()
        guest.ssh("tar xf kit.tar.gz && cpsim-kit/install")
        assert reboot(guest).endswith("-cpsim")
        assert int(re.search(r"VOLATILE=(\d+)", guest.cp("IND USER LINUX01"))[1]) > 1000
        guest.ssh("sync")
        guest.cp("FOR LINUX01 CMD IPL 201 LOADPARM 2")
        assert guest.ssh("uname -r").strip() == stock
