"""The everyday CP commands act on running guests, from the host and from `vmcp`."""

import hashlib
import os
import re
from collections.abc import Callable

import pytest

from cpbase.units import MIB, PAGE_BYTES
from cpsim.system.running import RunningSystem
from tests.support import disk_node, eventually, is_alive, load_system, system_pids

pytestmark = pytest.mark.guests

ONE, TWO = "LINUX01", "LINUX02"
DIRECTORY = """
USER LINUX01 PW 96M 512M G
 MACHINE ESA 2
 MDISK 0201 3390 1 20 VOL1 MR
USER LINUX02 PW 96M 512M BDEG
 SHARE RELATIVE 200
 OPTION QUICKDSP
 MDISK 0201 3390 21 20 VOL1 MR ALL
 MDISK 0202 3390 41 20 VOL1 MR
"""
PAGES_PER_MIB = MIB // PAGE_BYTES


@pytest.fixture(scope="module")
def system(
    boot_shared: Callable[..., RunningSystem], tmp_path_factory: pytest.TempPathFactory
) -> RunningSystem:
    """CP sees one core, so two busy guests compete for it."""
    path = tmp_path_factory.mktemp("site") / "user.direct"
    path.write_text(DIRECTORY)
    settings = "system.level=7", "system.storage=256M", "system.disk_delay=false"
    spec = load_system(path, None, ("run.mode=none", *settings))[0]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        return boot_shared(spec, name="default")
    finally:
        os.sched_setaffinity(0, cores)


def figure(system: RunningSystem, command: str, label: str) -> int:
    found = re.search(rf"{label}\s*(\d+)", system.issue(command).text)
    assert found
    return int(found[1])


def free_frames(system: RunningSystem) -> int:
    return figure(system, "QUERY FRAMES", "GlobalUnclearedAvail=")


def slots_in_use(system: RunningSystem) -> int:
    return figure(system, "QUERY ALLOC PAGE", r"SUMMARY +\d+ ")


def resident(system: RunningSystem, userid: str) -> int:
    return figure(system, f"INDICATE USER {userid}", "RES=")


def memory_mib(system: RunningSystem, userid: str) -> int:
    return int(system.shell(userid, "grep MemTotal /proc/meminfo").split()[1]) // 1024


def vmcp(system: RunningSystem, userid: str, command: str) -> str:
    return system.execute(userid, ["vmcp", command]).stdout.decode()


def console(system: RunningSystem, userid: str) -> str:
    return system.logs.console(userid).read_text(errors="replace")


def test_a_v_disk_takes_frames_is_paged_and_keeps_its_data(system: RunningSystem) -> None:
    disk, pages = disk_node(0x300), 48 * PAGES_PER_MIB
    assert vmcp(system, ONE, "define vfb-512 as 300 blk 98304") == "DASD 0300 DEFINED\n"
    assert system.issue("QUERY VDISK").text.split() == ["VDISK", ONE, "0300", "98304", "BLK"]
    # Its length is odd, so that no two pages of the disk are alike.
    system.shell(ONE, "chccwdev -e 300 && head -c 1048577 /dev/urandom >/tmp/data")

    def held_by_cp() -> int:
        guests = resident(system, ONE) + resident(system, TWO)
        return figure(system, "QUERY FRAMES", "Real=") - free_frames(system) - guests

    system.issue("SET MDCACHE SYSTEM OFF")
    before = held_by_cp()
    data = "cat $(yes /tmp/data | head -48) | dd bs=1M count=48 iflag=fullblock"
    system.shell(ONE, f"{data} of={disk} oflag=direct")
    assert held_by_cp() - before > pages * 0.9

    # The disk alone is larger than this, so some of its pages must leave.
    system.issue("SET STORAGE 32M")
    eventually(lambda: held_by_cp() < pages * 0.7 and slots_in_use(system) > pages * 0.3)
    system.issue("SET STORAGE 256M")
    digest = hashlib.md5((system.execute(ONE, ["cat", "/tmp/data"]).stdout * 48)[: 48 * MIB])
    assert digest.hexdigest() in system.shell(ONE, f"dd if={disk} bs=1M iflag=direct | md5sum")

    assert vmcp(system, ONE, "detach 300") == "DASD 0300 DETACHED\n"
    eventually(lambda: held_by_cp() - before < pages * 0.1)
    is_gone = ["test", "!", "-e", "/sys/bus/ccw/devices/0.0.0300"]
    eventually(lambda: system.execute(ONE, is_gone).status == 0)


def test_a_number_that_is_used_again_leads_to_the_new_disk(system: RunningSystem) -> None:
    system.shell(ONE, "vmcp define vfb-512 310 800 && chccwdev -e 310")
    # In one request, so that the new disk is there before Linux has let go of the old one.
    system.issue(f"FOR {ONE} CMD DETACH 310\nFOR {ONE} CMD DEFINE VFB-512 310 1600")
    size = f"chccwdev -e 310 && blockdev --getsz {disk_node(0x310)}"
    eventually(lambda: system.execute(ONE, ["sh", "-c", size]).stdout == b"1600\n")
    system.shell(ONE, "vmcp detach 310 && vmcp define vfb-512 311 800 && chccwdev -e 311")
    assert "0310" not in system.shell(ONE, "ls /dev/disk/by-path; vmcp detach 311")


def test_link_gives_what_the_directory_or_the_operator_allows(system: RunningSystem) -> None:
    for device in 0x201, 0x202:
        system.shell(TWO, f"echo {device:x} | dd of={disk_node(device)} conv=fsync")
    assert vmcp(system, ONE, "link linux02 201 401 rr") == ""
    assert vmcp(system, ONE, "link linux02 201 402 r").startswith("HCPLNM105E")
    assert vmcp(system, ONE, "link linux02 201 402 mw").startswith("HCPLNM114E")
    assert vmcp(system, ONE, "link linux02 202 402 rr").startswith("HCPLNM114E")
    assert vmcp(system, ONE, "link linux02 999 402 rr").startswith("HCPLNM107E")
    assert system.command(f"FOR {ONE} CMD LINK {TWO} 202 402 MR").rc == 102
    system.shell(ONE, "chccwdev -e 401,402")
    for device, text in (0x401, "201"), (0x402, "202"):
        read_only = f"/sys/bus/ccw/devices/0.0.{device:04x}/virtio*/block/*/ro"
        script = f"head -c 4 {disk_node(device)}; cat {read_only}"
        assert system.shell(ONE, script).split() == [text, "1"]

    system.issue(f"FOR {ONE} CMD DETACH 401-402\nFOR {TWO} CMD DETACH 202")
    system.issue(f"FOR {ONE} CMD LINK {TWO} 202 403 W")
    system.shell(ONE, f"chccwdev -e 403 && echo ours | dd of={disk_node(0x403)} conv=fsync")
    assert vmcp(system, TWO, "link * 202 202").startswith("HCPLNM105E")
    system.shell(ONE, "vmcp detach 403")
    script = f"vmcp link '*' 202 404 && chccwdev -e 404 && head -c 4 {disk_node(0x404)}"
    assert system.shell(TWO, script) == "ours"


def test_reserved_and_locked_pages_stay_through_a_shortage(system: RunningSystem) -> None:
    for userid in ONE, TWO:
        system.shell(userid, "dd if=/dev/zero of=/tmp/fill bs=1M count=30; rm /tmp/fill")
    # The locked pages are the kernel's.
    reserved, locked = 24 * PAGES_PER_MIB, 4 * PAGES_PER_MIB
    system.issue(f"SET RESERVED {ONE} 24M\nLOCK {TWO} 100 4FF")
    assert figure(system, "QUERY FRAMES", "LockedCmd=") == locked
    assert system.command("SET STORAGE 32M").rc == 9002
    system.issue("SET STORAGE 40M")
    eventually(lambda: resident(system, ONE) + resident(system, TWO) <= 40 * PAGES_PER_MIB)
    system.issue(f"CPSIM STEAL {TWO} 100000-4FFFFF")
    assert resident(system, ONE) >= reserved
    assert "IN=STORAGE" in system.issue(f"CPSIM PAGE {TWO} 200000").text

    system.issue(f"SET STORAGE 256M\nSET RESERVED {ONE} OFF\nUNLOCK {TWO} 100 4FF")
    assert figure(system, "QUERY FRAMES", "LockedCmd=") == 0
    steal = f"CPSIM STEAL {TWO} 200000\nCPSIM PAGE {TWO} 200000"
    eventually(lambda: "IN=STORAGE" not in system.issue(steal).text)


def test_shares_decide_who_gets_the_processor(system: RunningSystem) -> None:
    def part_of(userid: str) -> float:
        """Of the guests' next two seconds of processor time, however long those take."""
        start = {each: system.user(each)["cpu_s"] for each in (ONE, TWO)}

        def used(each: str) -> float:
            return system.user(each)["cpu_s"] - start[each]

        eventually(lambda: used(ONE) + used(TWO) > 2)
        return used(userid) / (used(ONE) + used(TWO))

    assert "RELATIVE SHARE = 200" in vmcp(system, TWO, "query share")
    assert "QUICKDSP = ON" in vmcp(system, TWO, "query quickdsp")
    loop = "setsid sh -c 'while :; do :; done' </dev/null >/dev/null 2>&1 & echo $!"
    loops = {userid: system.shell(userid, loop) for userid in (ONE, TWO)}
    try:
        # Each entitles its guest to 90%, and without shares it would get half.
        system.issue(f"SET SHARE {ONE} RELATIVE 1800")
        parts = [part_of(ONE)]
        system.issue(f"SET SHARE {TWO} ABSOLUTE 90%")
        parts.append(part_of(TWO))
        assert min(parts) > 0.7
        system.issue(f"SET SHARE {TWO} RELATIVE 10000 ABSOLUTE 5% LIMITHARD")
        eventually(lambda: "LIMITED-00001" in system.issue("INDICATE LOAD").text)
    finally:
        for userid, pid in loops.items():
            system.issue(f"SET SHARE {userid} INITIAL")
            system.shell(userid, f"kill {pid}")
    assert "RELATIVE SHARE = 200" in vmcp(system, TWO, "query share")


def test_msg_and_send_reach_the_console(system: RunningSystem) -> None:
    system.shell(ONE, "vmcp msg linux02 hello there")
    eventually(lambda: "* MSG FROM LINUX01 : HELLO THERE" in console(system, TWO))
    system.issue(f"SEND {ONE} echo Typed $((6 * 7))")
    eventually(lambda: "Typed 42" in console(system, ONE))
    assert vmcp(system, ONE, "send linux02 poweroff").startswith("HCPCMD001E")


def test_a_privileged_guest_can_survey_the_system(system: RunningSystem) -> None:
    queries = (
        "q users,q names at *,q cpus,q srm,q v st,q st,q xstore,q sxspages,q set,q frames,"
        "q memassist,q proc,q proc topology,q mt,q spaces,q mdcache,q alloc page,q vdisk,q nss,"
        "q reorder linux02,q quickdsp linux02,ind load,ind sp,ind user,ind user linux01"
    )
    system.shell(TWO, " && ".join(f"vmcp '{query}'" for query in queries.split(",")))


def test_a_defined_cpu_runs_linux(system: RunningSystem) -> None:
    assert system.issue(f"FOR {ONE} CMD DEFINE CPU 1").text.strip() == "CPU 01 defined"
    assert vmcp(system, ONE, "define cpu 2").startswith("HCPCPU1462E")
    online = "echo 1 >/sys/devices/system/cpu/cpu1/online"
    eventually(lambda: system.execute(ONE, ["sh", "-c", online]).status == 0)
    assert system.shell(ONE, "nproc; taskset 2 echo ran") == "2\nran\n"


def test_define_storage_boots_again_and_standby_comes_online(system: RunningSystem) -> None:
    disk = disk_node(0x320)
    system.shell(ONE, "vmcp define vfb-512 320 800 && chccwdev -e 320")
    system.shell(ONE, f"echo kept | dd of={disk} conv=fsync")
    assert vmcp(system, ONE, "define storage 256m standby 512m").startswith("HCPDST094E")
    assert system.issue(f"FOR {ONE} CMD DEFINE STORAGE 256M STANDBY 256M").lines == (
        "STORAGE = 256M MAX = 512M INC = 1M STANDBY = 256M RESERVED = 0",
        "Storage cleared - system reset.",
    )
    system.wait_ready(ONE)
    assert system.shell(ONE, f"nproc; head -c 4 {disk}") == "2\nkept"
    before = memory_mib(system, ONE)
    assert 200 < before < 256
    system.shell(ONE, "echo online >/sys/devices/system/memory/memory1/state")
    assert memory_mib(system, ONE) - before == 256
    assert vmcp(system, ONE, "query virtual storage").startswith("STORAGE = 512M")
    # More than it booted with, and more than real storage.
    system.shell(ONE, "dd if=/dev/zero of=/dev/null bs=300M count=1")


def test_detach_cpu_from_the_guest_itself_boots_again(system: RunningSystem) -> None:
    resets = system.user(ONE)["resets"]
    system.issue(f"SEND {ONE} vmcp detach cpu 1")
    eventually(lambda: system.user(ONE)["resets"] > resets)
    system.wait_ready(ONE)
    assert system.shell(ONE, "nproc") == "1\n"


def test_shutdown_stops_linux_and_then_cp(system: RunningSystem, cpsim: Callable) -> None:
    pids = system_pids(system)
    assert vmcp(system, TWO, "shutdown").startswith("HCPCMD001E")
    done = cpsim("cp", "SHUTDOWN WITHIN 100")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "SYSTEM SHUTDOWN STARTED")
    eventually(lambda: not any(map(is_alive, pids)))
    assert system.logs.cp.read_text().count("logged off: powered off") == 2
