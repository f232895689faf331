"""Test suites that others wrote, in half of the guest's size and under an eager CP."""

import re
import time

import pytest

from cpsim.system import attach
from cpsim.torture.guest import KERNEL_COMPLAINT

pytestmark = [pytest.mark.guests, pytest.mark.long]

# Each with its count of operations and its options. The first takes more than CP has.
MEMORY_STRESSORS = {
    "vm": "40000 --vm-bytes 280M --vm-keep --vm-method move-inv",
    "mmap": "2 --mmap-file --mmap-bytes 16M",
    "msync": "1000",
    "madvise": "20",
    "mremap": "16 --mremap-bytes 16M",
    "vm-rw": "50",
    "mmapfork": "2",
}
FILE_STRESSORS = {
    "hdd": "5000 --hdd-bytes 32M",
    "readahead": "7000 --readahead-bytes 16M",
    "sendfile": "500",
    "copy-file": "100",
    "fallocate": "4 --fallocate-bytes 16M",
    # The parents of these two wait for the timeout, whatever their children have done.
    "fpunch": "800 --timeout 10",
    "iomix": "700 --iomix-bytes 32M --timeout 10",
    "seek": "5000",
    "splice": "20000",
    "io-uring": "1000",
}
ENGINES = {
    "buffered": "--ioengine=psync",
    "mapped": "--ioengine=mmap",
    "direct": "--ioengine=libaio --iodepth=8 --direct=1",
    "io_uring": "--ioengine=io_uring --iodepth=8",
}


@pytest.fixture(scope="module", params=["ext4", "xfs"])
def guest(request, debian):
    settings = "system.storage=256M", "system.xstor=0", "system.discard=eager"
    with debian(f"{request.param}.img", *settings) as running:
        assert running.ssh("findmnt -no FSTYPE /").strip() == request.param
        yield running


@pytest.fixture(autouse=True)
def watched(guest):
    """Each test must have met discarded pages, and the kernel must have nothing to say."""
    with attach(guest.name) as system:
        before = system.user("LINUX01")["counters"]
        yield
        after = system.user("LINUX01")["counters"]
        print({name: after[name] - before[name] for name in ("stolen_volatile", "stolen_stable")})
        assert after["discards_found"] > before["discards_found"]
        assert not after["refused_accesses"]
        assert not KERNEL_COMPLAINT.search(system.logs.console_output("LINUX01").decode("latin-1"))
    assert not KERNEL_COMPLAINT.search(guest.ssh("dmesg"))
    assert guest.ssh("cat /proc/sys/kernel/tainted") == "0\n"


@pytest.mark.parametrize("stressors", [MEMORY_STRESSORS, FILE_STRESSORS], ids=["memory", "files"])
def test_stress_ng(guest, stressors):
    common = "stress-ng --verify --timeout 3000 --metrics-brief"
    runs = (f"{common} --{name} 1 --{name}-ops {rest}" for name, rest in stressors.items())
    output = guest.ssh(f"exec 2>&1; cd /var/tmp && {' && '.join(runs)}")
    print(output)
    assert output.count(" successful run completed") == len(stressors)
    assert not re.search("fail|skip", output)
    operations = re.findall(r"metrc: \S+ [a-z-]+ +(\d+) +\d", output)
    assert len(operations) == len(stressors) and all(map(int, operations))


@pytest.mark.parametrize("engine", ENGINES)
def test_fio(guest, engine):
    job = f"fio --name={engine} --directory=/var/tmp {ENGINES[engine]} --rw=randwrite --size=32M"
    job += " --bsrange=4k-128k --verify=xxhash --verify_fatal=1 --invalidate=0 --end_fsync=1"
    # Between the two, what it wrote becomes clean, and CP takes it.
    output = guest.ssh(f"{job} --verify_backlog=64 && sleep 3 && {job} --verify_only")
    assert len(re.findall(r"err= 0.*\n +read: .*\(32.0MiB", output)) == 2, output


def test_dpkg_verify(guest):
    assert guest.ssh("dpkg --verify") == ""


def test_postgresql_is_whole_after_a_force_under_load(guest):
    def as_postgres(line):
        return guest.ssh(f'cd /; runuser -u postgres -- sh -ec "{line}"')

    def transactions():
        return int(as_postgres("psql -Atc 'SELECT count(*) FROM pgbench_history'"))

    tools, stop = "/usr/lib/postgresql/15/bin", "systemctl stop postgresql@15-main"
    guest.ssh(f"{stop} && {tools}/pg_checksums --enable /var/lib/postgresql/15/main")
    guest.ssh(stop.replace("stop", "start"))
    as_postgres("pgbench --initialize --scale=2")
    as_postgres("pgbench --client=4 --time=3600 >/dev/null 2>&1 &")
    while (committed := transactions()) < 300:
        time.sleep(3)
    guest.cp("FORCE LINUX01 IMMEDIATE")
    guest.cp("XAUTOLOG LINUX01")
    as_postgres("until pg_isready; do sleep 1; done")
    assert transactions() >= committed
    as_postgres("pgbench --no-vacuum --client=4 --time=10")
    as_postgres(f"{tools}/pg_amcheck --install-missing --heapallindexed --parent-check")
    sums = "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = sum(delta) FROM pgbench_history"
    assert as_postgres(f"psql -Atc '{sums}'") == "t\n"
