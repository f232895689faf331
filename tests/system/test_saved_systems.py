"""Guests that start from a saved system must be as good as ones that booted."""

import errno
import hashlib
import random
import time
from dataclasses import replace

import psutil
import pytest

from cpbase.errors import RunError
from cpbase.units import MIB
from cpsim.spec import BalloonSpec, DeviceModel, DiskSpec
from cpsim.system import agent
from cpsim.system.saved_systems import plan_copies, save, start_copy
from tests.support import (
    DEADLINE_S,
    disk_node,
    eventually,
    linux,
    open_files,
    small_system,
    sparse_image,
)
from vmrm.control import ControlError
from vmrm.settings import VmrmSpec

ORIGINAL, COPY, OTHER_COPY = USERIDS = "LINUX01", "LINUX02", "LINUX03"
PRIVATE = 0x201
CONTENTS = random.Random(1).randbytes(MIB)
READ_PROGRAMS = "cat /bin/busybox /usr/sbin/apache2 | md5sum"


def test_only_guests_that_boot_alike_are_copies(tmp_path):
    def disk(name, mib=1, writable=True):
        return (DiskSpec(PRIVATE, sparse_image(tmp_path / name, mib), writable=writable),)

    spec = small_system(
        linux("A"),
        linux("A2"),
        linux("BIG", 256),
        linux("OFF", parameters=("cmma=off",)),
        linux("OFF2", parameters=("cmma=off",)),
        linux("LATER", autolog=False),
        linux("OWN", built_root=False),
        linux("OWN2", built_root=False),
        linux("SWAP", disks=disk("a")),
        linux("SWAP2", disks=disk("b")),
        linux("BIGSWAP", disks=disk("c", 2)),
        linux("WEB", disks=disk("d", writable=False)),
        linux("OTHERWEB", disks=disk("e", writable=False)),
    )
    assert plan_copies(spec) == {}
    copies = plan_copies(replace(spec, saved_systems=True))
    assert copies == {"A2": "A", "OFF2": "OFF", "SWAP2": "SWAP"}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    directory = tmp_path_factory.mktemp("disks")
    return {userid: sparse_image(directory / userid, 1) for userid in USERIDS}


@pytest.fixture(scope="module")
def paging_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("paging")


@pytest.fixture(scope="module")
def system(boot_shared, images, paging_directory):
    """Storage holds less than the three guests, so CP steals while it starts them."""
    guests = [
        linux(
            userid,
            256,
            cpus=2,
            parameters=("cmma=on",),
            disks=(DiskSpec(PRIVATE, image, writable=True),),
            balloon=BalloonSpec(),
        )
        for userid, image in images.items()
    ]
    spec = small_system(
        *guests,
        storage_bytes=40 * MIB,
        xstor_bytes=4 * MIB,
        devices=DeviceModel(delay=False, paging_volumes=16, io_ms=1),
        vmrm=VmrmSpec(),
        paging_directory=paging_directory,
        saved_systems=True,
    )
    return boot_shared(spec)


@pytest.mark.guests
class TestCopies:
    def test_only_the_original_boots_and_vmrm_comes_last(self, system):
        booted = [u for u in USERIDS if "Linux version" in system.logs.console(u).read_text()]
        assert booted == [ORIGINAL]
        assert system.user(ORIGINAL)["counters"]["stolen_stable"] > 0
        assert 0 < system.user("VMRMSVM")["connected_s"] < system.user(OTHER_COPY)["connected_s"]

    def test_cp_keeps_no_saved_system(self, system, paging_directory):
        files = open_files(system.cp_pid)
        # The paging file is open for direct and for buffered I/O.
        assert len({file for file in files if file.parent == paging_directory}) == 1

    def test_each_has_its_own_name_and_entropy(self, system):
        script = "hostname; cat /proc/sys/kernel/random/uuid; grep VM00.Name /proc/sysinfo"
        answers = {userid: system.shell(userid, script).split() for userid in USERIDS}
        for userid, words in answers.items():
            assert (words[0], words[-1]) == (userid.lower(), userid)
        assert len({words[1] for words in answers.values()}) == len(USERIDS)

    def test_the_agent_sets_the_clock_and_refuses_a_bad_name(self, system):
        path = system.directory.agent_socket(COPY)
        system.shell(COPY, "date -s @1000000000")
        began = int(time.time())
        assert agent.personalize(path, COPY.lower(), DEADLINE_S) == 0
        assert began <= int(system.shell(COPY, "date +%s")) <= time.time()
        assert agent.personalize(path, "", DEADLINE_S) == errno.EINVAL

    def test_a_copy_takes_shrink_messages(self, system):
        assert system.user(COPY)["memassist"]["active"]
        assert system.command(f"SMSG {COPY} CMM SHRINK 3000", "VMRMSVM").rc == 0
        eventually(lambda: system.user(COPY)["counters"]["diag10_pages"] == 3000)
        assert system.user(OTHER_COPY)["counters"]["diag10_pages"] == 0

    def test_a_copys_virtio_balloon_inflates_and_reports(self, system):
        assert system.command(f"SET BALLOON {OTHER_COPY} 4M").rc == 0
        eventually(lambda: system.user(OTHER_COPY)["balloon"]["actual_pages"] == 1024)
        eventually(lambda: system.user(OTHER_COPY)["stats"])

    def test_a_copy_survives_discards_and_is_told_of_page_faults(self, system):
        expected = system.shell(ORIGINAL, READ_PROGRAMS)

        def has_met_both():
            assert system.command(f"CPSIM STEAL {COPY} 0-END DASD").rc == 0
            assert system.shell(COPY, READ_PROGRAMS) == expected
            counters = system.user(COPY)["counters"]
            return counters["async_faults"] and counters["discards_found"]

        eventually(has_met_both)

    def test_a_copy_writes_to_its_own_disk(self, system, images):
        write = ["dd", f"of={disk_node(PRIVATE)}", "bs=64k", "conv=fsync"]
        assert system.execute(OTHER_COPY, write, stdin=CONTENTS).status == 0
        contents = [images[userid].read_bytes() for userid in USERIDS]
        assert contents == [bytes(MIB), bytes(MIB), CONTENTS]

    def test_a_guest_that_has_written_cannot_be_saved(self, system):
        write = ["dd", f"of={disk_node(PRIVATE)}", "conv=fsync"]
        assert system.execute(OTHER_COPY, write, stdin=b"x").status == 0
        with pytest.raises(RunError, match="could not be saved: it has written to a minidisk"):
            save(system, OTHER_COPY)
        with pytest.raises(ControlError, match="has written to a minidisk"):
            system.control.saved_system("start", user=COPY, **{"from": OTHER_COPY})
        assert system.shell(OTHER_COPY, "hostname").strip() == OTHER_COPY.lower()

    def test_a_save_without_a_place_says_so(self, system, paging_directory):
        paging_directory.rmdir()
        try:
            with pytest.raises(RunError, match=r"cannot make a file in .*saved_system = false"):
                save(system, ORIGINAL)
        finally:
            paging_directory.mkdir()

    def test_a_guest_that_is_busy_and_paged_out_can_be_saved(self, system):
        assert system.execute(ORIGINAL, ["sh", "-c", "cat >/tmp/data"], stdin=CONTENTS).status == 0
        loop = "while [ ! -e /tmp/stop ]; do md5sum </tmp/data >>/tmp/sums; done; touch /tmp/done"
        system.shell(ORIGINAL, f"({loop}) >/dev/null 2>&1 &")
        assert system.command(f"CPSIM STEAL {ORIGINAL} 0-END DASD").rc == 0
        save(system, ORIGINAL)
        with pytest.raises(RunError, match=f"{OTHER_COPY} is logged on already"):
            start_copy(system, OTHER_COPY, ORIGINAL)
        assert system.command(f"FORCE {OTHER_COPY} IMMEDIATE").rc == 0
        start_copy(system, OTHER_COPY, ORIGINAL)
        finish = "touch /tmp/stop; until [ -e /tmp/done ]; do usleep 50000; done"
        for userid in (ORIGINAL, OTHER_COPY):
            sums = system.shell(userid, f"{finish}; md5sum </tmp/data | sort -u - /tmp/sums")
            assert sums.split() == [hashlib.md5(CONTENTS).hexdigest(), "-"]

    def test_a_copy_boots_when_it_is_ipled(self, system):
        assert system.command(f"FOR {COPY} CMD IPL").rc == 0
        eventually(lambda: "linux02 is ready" in system.logs.console(COPY).read_text())
        system.wait_ready(COPY)
        assert system.shell(COPY, "cat /proc/sys/vm/cmm_pages").strip() == "0"


@pytest.mark.guests
def test_copies_with_one_cpu_share_translated_code_until_its_pages_are_gone(boot):
    guests = [linux(userid, 128, parameters=("cmma=on",)) for userid in (ORIGINAL, COPY)]
    system = boot(small_system(*guests, devices=DeviceModel(delay=False), saved_systems=True))
    mappings = psutil.Process(system.user(COPY)["pid"]).memory_maps()
    (code,) = (mapping for mapping in mappings if "tcg-code" in mapping.path)
    assert code.rss - code.anonymous > MIB

    # Other programs then come to lie in the frames that the shared code was made from.
    script = f"{READ_PROGRAMS}; gawk 'BEGIN {{ print 6 * 7 }}'; prime /none 2>&1; true"
    expected = system.shell(ORIGINAL, script)
    for _ in range(3):
        assert system.command(f"CPSIM STEAL {COPY} 0-END").rc == 0
        system.shell(COPY, "echo 3 >/proc/sys/vm/drop_caches")
        assert system.shell(COPY, script) == expected
    assert system.user(COPY)["counters"]["stolen_volatile"] > 0
