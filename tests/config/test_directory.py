"""What each directory statement means."""

import pytest

from cpbase.units import GIB, MIB
from cpsim.config.describe import describe
from cpsim.config.directory import load_directory

CYLINDER = 180 * 4096
HEAD = "USER LINUX01 AUTOONLY 256M 2G G\n"


@pytest.fixture
def load(write):
    return lambda text, system=None: load_directory(write(text, "d"), system)


@pytest.fixture
def entry(load):
    """`entry(statements)` gives LINUX01 with those statements."""
    return lambda statements: load(HEAD + statements).users["LINUX01"]


@pytest.mark.parametrize(
    ("operands", "storage", "maximum", "classes"),
    [
        ("", MIB, MIB, "G"),
        ("PW 2M 16M", 2 * MIB, 16 * MIB, "G"),
        ("PW 512K", 512 << 10, 512 << 10, "G"),
        ("LONG_PASSWORD 2048m 64G GTD", 2 * GIB, 64 * GIB, "DGT"),
        ("PW 64 MB 1.5G G", 64 * MIB, 1536 * MIB, "G"),
        ("PW 65537K 16E ABG 64 ON ON", 65 * MIB, 1 << 64, "ABG"),
    ],
)
def test_user_operands_are_optional_from_the_right(load, operands, storage, maximum, classes):
    user = load(f"USER A {operands}").users["A"]
    assert (user.storage_bytes, user.max_storage_bytes, user.classes) == (storage, maximum, classes)


def test_an_entry_overrides_a_profile_that_may_come_later(load):
    user = load(
        "USER A PW\nINCLUDE P\nIPL 201\nLINK X 1 191 MR\nCPU 1\n"
        "PROFILE P\nSTORAGE 1G\nMAXSTOR 4G\nCLASS BG\nIPL CMS\nCPU 0\nOPT NOMEMASSIST\n"
        "LINK Y 2 191 RR\nLINK Y 3 192 RR\n"
    ).users["A"]
    assert (user.storage_bytes, user.max_storage_bytes, user.classes) == (GIB, 4 * GIB, "BG")
    assert (user.ipl.target, user.cpus, user.memassist) == ("0201", 2, False)
    assert {device: link.owner for device, link in user.disks.items()} == {0x191: "X", 0x192: "Y"}


def test_a_missing_profile_is_a_warning_that_names_it(load):
    directory = load("PROFILE LINDFLT\n" + HEAD + "INCLUDE LINDFT\n")
    assert directory.users["LINUX01"].obstacle is None
    assert directory.warnings == [
        "profile LINDFT is not in this file (did you mean LINDFLT?); "
        "going on without it for LINUX01"
    ]


def test_an_identity_takes_the_subconfig_of_the_chosen_system(load):
    text = (
        "IDENTITY OP PW 1G\nBUILD ON VM0 USING SUBCONFIG OP-0\n"
        "BUILD ON VM1 USING SUBCONFIG OP-1\nBUILD ON VM2 USING SUBCONFIG OP-2\n"
        "SUBCONFIG OP-1\nMDISK 191 3390 1 1 RES1\nSUBCONFIG OP-2\nMDISK 191 3390 1 1 RES2\n"
    )
    assert load(text).users["OP"].disks[0x191].volume == "RES1"
    assert load(text, "VM2").users["OP"].disks[0x191].volume == "RES2"


@pytest.mark.parametrize(
    ("statement", "obstacle"),
    [
        ("USER A NOLOG 1G", "NOLOG"),
        ("USER A PW 32M", "32M is too small"),
        ("USER A PW 2T", "2T is too large"),
        ("USER VMRMSVM PW 128M", "supplies this user"),
    ],
)
def test_an_entry_that_cannot_run_says_why(load, statement, obstacle):
    (user,) = load(statement).users.values()
    assert obstacle in user.obstacle


@pytest.mark.parametrize(
    ("operands", "volume", "offset", "size", "mode"),
    [
        ("3390 010 0020 VOL001 MR A B C", "VOL001", 10 * CYLINDER, 20 * CYLINDER, "MR"),
        ("3390 0 END VOL001 MWV", "VOL001", 0, None, "MW"),
        ("FB-512 32 2048 FBA1", "FBA1", 16384, MIB, "W"),
        ("FB-512 V-DISK 2048 WV", None, 0, MIB, "W"),
        ("3390 T-DISK 5", None, 0, 5 * CYLINDER, "W"),
        ("3390 AUTOG 5 POOL1 MR", None, 0, 5 * CYLINDER, "MR"),
        ("3390 DEVNO A01 RR", "0A01", 0, None, "RR"),
    ],
)
def test_forms_of_mdisk(entry, operands, volume, offset, size, mode):
    disk = entry(f"MDISK 00C {operands}").disks[0xC]
    assert (disk.volume, disk.offset_bytes) == (volume, offset)
    assert (disk.size_bytes, disk.mode.access) == (size, mode)


@pytest.mark.parametrize(
    ("word", "access", "lock"),
    [("MRV", "MR", None), ("SR", "R", "stable"), ("MVS", "M", "stable"), ("WE", "W", "exclusive")],
)
def test_stable_and_exclusive_modes(entry, word, access, lock):
    mode = entry(f"LINK A 1 2 {word}").disks[2].mode
    assert (mode.access, mode.lock) == (access, lock)


def test_miniopt_applies_to_the_mdisk_before_it(entry):
    disks = entry("MDISK 1 3390 1 1 V\nMINIOPT NOMDC\nMDISK 2 3390 2 1 V\nMINIOPT CACHE").disks
    assert [disk.cached for disk in disks.values()] == [False, True]


@pytest.mark.parametrize(
    ("statements", "cpus"),
    [
        ("MACHINE ESA 4", 1),
        ("MACH ESA 4\nCPU 00 BASE\nCPU 01\nCPU 0A", 3),
        ("MACH ESA 4\nCOMMAND DEFINE CPU 01-02 TYPE IFL", 3),
        ("MACH ESA 2\nCOMMAND DEF CPU 1 2 3", 2),
    ],
)
def test_cpus_are_counted_and_machine_is_their_limit(entry, statements, cpus):
    assert entry(statements).cpus == cpus


@pytest.mark.parametrize(
    ("command", "storage"),
    [
        ("DEFINE STORAGE 1G STANDBY 1G", GIB),
        ("CP DEF STORAG AS 512M", 512 * MIB),
        ("DEF STOR RESERVED 1792M", 256 * MIB),
        ("DEFINE STORAGE 4G", 256 * MIB),
    ],
)
def test_define_storage_sets_the_size_within_the_maximum(entry, command, storage):
    assert entry(f"COMMAND {command}").storage_bytes == storage


def test_a_faulty_command_is_a_warning(load):
    (warning,) = load(HEAD + "COMMAND DEFINE STORAGE LOTS").warnings
    assert warning.startswith("LINUX01: COMMAND DEFINE STORAGE on line 2 is ignored")


def test_commands_that_cp_knows_are_kept_for_logon(entry):
    user = entry("COMMAND CP SET RES &USERID ,\n 64M\nCOMMAND COUPLE 600 TO SYSTEM VSW1")
    assert (user.commands, user.no_effect) == (["SET RESERVED LINUX01 64M"], ["COMMAND COUPLE"])
    assert entry("COMMAND SET BALLOON &USERID 8M").commands == ["SET BALLOON LINUX01 8M"]
    assert not entry("COMMAND SET MEMASSIST OFF FOR *").memassist


@pytest.mark.parametrize(
    ("operands", "parm"),
    [
        ("LOADPARM 1 PARM CMMA=OFF QUIET", "cmma=off quiet"),
        ("parm 'cmm.sender=Op'", "cmm.sender=Op"),
    ],
)
def test_parm_is_lower_cased_only_if_it_is_all_capitals(entry, operands, parm):
    assert entry(f"IPL 201 {operands}").ipl.parm == parm


def test_other_statements_are_accepted_and_summarised(load):
    directory = load("DIRECTORY 123 3390 RES\n" + HEAD + "SPOOL C 2540\nCONS 9 3215\nNOVELTY 1\n")
    assert directory.users["LINUX01"].no_effect == ["CONSOLE", "SPOOL"]
    assert directory.warnings == ["line 5 is not a directory statement, and is ignored"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("USER B PW 512X", "the storage (third operand) is not a size"),
        ("USER B PW 2G 1G", "the storage is larger than the maximum"),
        ("USER TOOLONGID PW", "USER's name is not valid"),
        ("USER LINUX01 PW", "LINUX01 is already defined on line 1"),
        ("USRE B PW 1G", "unknown statement USRE; did you mean USER?"),
        ("MDSIK 1 3390 1 1 V", "unknown statement MDSIK; did you mean MDISK?"),
        ("MDISK 20G 3390 1 1 V", "MDISK's device number is not valid"),
        ("MDISK 201 3390 1 1 V XX", "MDISK's mode is not valid"),
        ("MINIOPT NOMDC", "MINIOPT has no MDISK before it"),
        ("OPTION NOMEMASIST", "unknown OPTION; did you mean NOMEMASSIST?"),
        ("CPU 40", "the CPU address is not valid"),
    ],
)
def test_a_fault_names_file_line_and_cause(load, refusal, statement, message):
    assert f"/d:2: {message}" in refusal(load, HEAD + statement)


@pytest.mark.parametrize(
    "statement",
    [
        "USER B HUSH1 1G",
        "MDISK 1 3390 1 1 V MR HUSH1 HUSH2 HUSH3",
        "LINK A 1 2 RR HUSH1",
        "COMMAND LINK TO A 1 AS 2 RR PASS= HUSH1",
        "COMMAND LINK A 1 2 HUSH1",
        "COMMAND XAUTOLOG B PASSWORD HUSH1",
        "COMMAND SET PASSWORD HUSH1",
        "APPCPASS LU1 LU2 B HUSH1",
        "IPL 1 PARM vncpassword=hush1 repo=ftp://me:hush2@host/",
        "IPL 1 PARM quiet ,\nUSER B HUSH1 1G",
        "HUSH1 HUSH2",
    ],
)
def test_no_password_is_shown(write, statement):
    assert "HUSH" not in repr(describe(write(HEAD + statement))).upper()


@pytest.mark.parametrize(
    "statement",
    ["USER B MY HUSH 1G", "USER B 1G 1G HUSH!", "MDISK 1 3390 1 1 V HUSH", "LINK A 1 HUSH"],
)
def test_no_password_is_quoted_in_an_error(load, refusal, statement):
    assert "HUSH" not in refusal(load, HEAD + statement)
