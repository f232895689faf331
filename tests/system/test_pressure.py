"""What holds one guest up leaves CP and the others running."""

import os
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.spec import DeviceModel, DiskSpec
from tests.support import disk_node, eventually, linux, open_files, small_system, sparse_image
from tests.system.witnesses import fill, victim

pytestmark = pytest.mark.guests

DISK = disk_node(0x201)


def test_a_stuck_host_disk_holds_up_only_its_own_requests(boot, tmp_path, odd_host):
    image, own = sparse_image(tmp_path / "stuck", 1), sparse_image(tmp_path / "own", 1)
    system = boot(small_system(victim(image), linux(disks=(DiskSpec(0x201, own, writable=True),))))
    stuck, read = tmp_path / "stuck.stuck", f"dd if={DISK} bs=4k skip=100 count=1 iflag=direct"
    assert not system.shell("VICTIM", read).strip("\0")
    stuck.touch()
    pool = ThreadPoolExecutor()
    try:
        write = f"echo first | dd of={DISK} bs=4k seek=100 conv=sync oflag=direct"
        system.shell("VICTIM", f"({write}) >/dev/null 2>&1 &")
        eventually(lambda: system.user("VICTIM")["counters"]["disk_writes"])
        system.shell("LINUX01", f"echo other | dd of={DISK} conv=fsync")
        system.shell("VICTIM", "md5sum /bin/busybox")
        system.command("FORCE VICTIM IMMEDIATE")
        system.log_on("VICTIM")
        system.wait_ready("VICTIM")
        # The cache still has what the write is about to replace.
        reading = pool.submit(system.shell, "VICTIM", read)
        assert not wait([reading], timeout=1).done
    finally:
        stuck.unlink()
        pool.shutdown()
    assert reading.result().startswith("first")
    system.shell("VICTIM", write.replace("first", "second"))
    assert (image.read_bytes().strip(b"\0"), own.read_bytes()[:5]) == (b"second\n", b"other")


def test_a_guest_runs_on_while_a_request_waits_for_its_pages(boot, tmp_path):
    def is_paged_out():
        system.command("CPSIM STEAL VICTIM 0-END DASD")
        return system.user("VICTIM")["dasd_pages"] > 2 * len(data) // 4096

    image, data = sparse_image(tmp_path / "image", 24), os.urandom(24 * MIB)
    system = boot(small_system(victim(image), devices=DeviceModel(delay=False, io_ms=60)))
    system.execute("VICTIM", ["dd", "of=/tmp/data"], stdin=data)
    # dd holds the data in one buffer, which lacks a page until /tmp/go is there.
    feed = "head -c -4096 /tmp/data; touch /tmp/full; read go </tmp/go; tail -c 4096 /tmp/data"
    write = f"({feed}) | dd of={DISK} bs=24M iflag=fullblock oflag=direct"
    system.shell("VICTIM", "mkfifo /tmp/go")
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(system.shell, "VICTIM", write, 600)
        system.shell("VICTIM", "until [ -e /tmp/full ]; do sleep 0.1; done")
        eventually(is_paged_out)
        system.shell("VICTIM", "true")
        system.control.set_disk_delay(True)
        system.shell("VICTIM", "echo >/tmp/go")
        eventually(lambda: system.user("VICTIM")["counters"]["disk_writes"] or is_pinned(system))
        system.shell("VICTIM", "true", 600)
        answered_first = image.read_bytes() != data and is_pinned(system)
        system.control.set_disk_delay(False)
        writing.result()
    assert answered_first
    assert image.read_bytes() == data


def test_a_request_gets_its_pages_beside_a_guest_that_takes_every_frame(boot, tmp_path):
    def is_paged_out():
        system.command("CPSIM STEAL VICTIM 0-END DASD")
        return system.user("VICTIM")["dasd_pages"] > 4000

    image = sparse_image(tmp_path / "image", 1)
    system = boot(small_system(victim(image), linux(mib=1024), xstor_bytes=0, mdc=False))
    system.shell(
        "VICTIM",
        f"mkfifo /tmp/go; (exec 3>{DISK}; yes | head -c 65536 >&3; touch /tmp/full;"
        " read go </tmp/go; sync) >/dev/null 2>&1 & until [ -e /tmp/full ]; do sleep 0.1; done",
    )
    eventually(is_paged_out)
    system.command("CPSIM STORAGE 32M")
    system.control.set_disk_delay(True)
    system.shell("LINUX01", "mount -o remount,size=100% /tmp; cat /dev/zero >/tmp/fill 2>&1 &")
    system.shell("VICTIM", "echo >/tmp/go")
    eventually(lambda: image.read_bytes().startswith(b"y\n" * 32768))
    assert system.user("LINUX01")["dasd_pages"] < 900 * 256


def is_pinned(system):
    return system.user("VICTIM", census=True)["census"]["pinned"] > 1000


def test_the_others_run_while_a_stopped_guest_holds_all_of_storage(boot):
    system = boot(small_system(linux("STOPPED", 256), linux(), storage_bytes=256 * MIB))
    fill(system, "STOPPED", 100)
    system.shell("STOPPED", "while :; do cat /tmp/fill; done >/dev/null 2>&1 &")
    pid = system.user("STOPPED")["pid"]
    system.shell("STOPPED", "cat /tmp/fill /tmp/fill >/dev/null")
    os.kill(pid, signal.SIGSTOP)
    system.command("CPSIM STORAGE 4M")
    fill(system, "LINUX01", 20)
    assert "because its QEMU is stopped" in str(system.sample()["warnings"])

    os.kill(pid, signal.SIGCONT)
    system.command("CPSIM STORAGE 64M")
    eventually(lambda: system.sample()["storage"]["free_frames"] >= 0)
    assert system.user("STOPPED")["logged_on"]


def test_a_client_that_hangs_up_while_it_waits_is_let_go(boot):
    system = boot(small_system(linux(autolog=False)))
    system.sample()
    before = len(open_files(system.cp_pid))
    for _ in range(5):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(system.directory.control_socket))
            client.sendall(b'{"op": "sample", "at_s": 1e9}\n')
    system.sample()
    eventually(lambda: len(open_files(system.cp_pid)) == before)


def test_a_console_log_is_limited_and_keeps_the_latest_output(boot):
    system = boot(small_system())
    system.shell("LINUX01", "(yes $(printf %01000d 0) | head -c 14000000; echo last) >/dev/console")
    log = system.logs.console("LINUX01")
    eventually(lambda: b"last" in log.read_bytes())
    assert sum(part.stat().st_size for part in log.parent.glob("LINUX01.console*")) < 9 * MIB


def test_a_host_with_larger_pages_is_refused(boot, odd_host, monkeypatch):
    monkeypatch.setenv("ODD_PAGE_SIZE", "16384")
    with pytest.raises(InputError, match="pages have 16K"):
        boot(small_system())


@pytest.mark.parametrize(("storage", "status"), [("64M", 0), ("8G", 2)])
def test_a_limit_on_addresses_is_named_if_it_is_too_low(cpsim, tmp_path, storage, status):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    (tmp_path / "user.direct").write_text(f"USER A PW {storage}\n")
    done = cpsim("up", tmp_path / "user.direct", "--system", "limited", preexec_fn=limit)
    cpsim("down", "--system", "limited")
    assert (done.returncode, "ulimit -v" in done.stderr) == (status, bool(status)), done.stderr
