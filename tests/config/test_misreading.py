"""Each file is read as z/VM and Linux read it, or refused with the true cause."""

import pytest

from cpbase.units import GIB, MIB
from cpsim.config.describe import describe
from cpsim.config.directory import load_directory
from cpsim.config.guests import sizing
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode
from cpsim.config.parmfile import load_parm_file
from tests.support import plan_of
from vmrm.config import load_config

USER = "USER LNX1 PW 256M 4G G\n"
LONG = "quiet " * 12 + "panic=1 cmma=off " + "audit=0 " * 9 + "ssh.password=unseen last"


@pytest.fixture
def user(write):
    return lambda text: load_directory(write(USER + text)).users["LNX1"]


@pytest.fixture
def plan(write):
    def make(statements="", parameters="", mode=None, *overrides):
        given = [f"users.LNX1.parmfile={write(parameters, 'boot.cfg')}"] if parameters else []
        return plan_of(write(USER + statements), mode and Mode.parse(mode), [*given, *overrides])

    return make


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('[defaultboot]\ndefault=a\n[a]\nparameters="cmma=off"\n', "a zipl.conf"),
        ("title Linux\nlinux /boot/vmlinuz\noptions cmma=off\n", "a boot loader entry"),
        ('GRUB_CMDLINE_LINUX="cmma=off"\n', "GRUB"),
        ("vm.swappiness = 10\n", "a sysctl.conf"),
        ("ind load\nAVGPROC-003% 02\nReady; T=0.01/0.01 10:00:00\n", "a transcript"),
        ("<domain type='kvm'>\n", "XML"),
    ],
)
def test_a_file_of_another_kind_is_refused_by_name(write, plan, refusal, text, name):
    assert f"this is {name}" in refusal(describe, write(text))
    assert f"this is {name}" in refusal(plan, "", text)
    assert f"this is {name}" in refusal(load_experiment, write(text))


def test_nor_does_an_unknown_kind_or_one_of_ours_pass_for_parameters(plan, refusal):
    assert "this is a user directory" in refusal(plan, "", USER)
    assert "not kernel parameters" in refusal(plan, "", 'SOME="4"\nOTHER = "a > b"\n')


def test_a_user_id_in_the_last_columns_is_no_sequence_number(write):
    for line in ("NOTIFY MEMORY " + "A " * 29, "NOTIFY MEMORY WEB00001" + " A" * 24 + "  "):
        assert "WEB00009" in load_config(write(f"ADMIN MSGUSER OP\n{line}WEB00009\n")).notify


def test_vmrm_config_has_semicolon_comments(write):
    text = "; managed\nNOTIFY MEMORY A, ; first\n B /* ; */ C\n"
    assert load_config(write(text)).notify == ("A", "B", "C")


@pytest.mark.parametrize(
    "text",
    [
        " MINE DIRECT A1  V 80  Trunc=80 Size=9 Line=0 Col=1 Alt=0\n\n00001 USER A PW 64M\n"
        "      |...+....1....+....2\n00002 USER B PW 1G\n====>\n            X E D I T  1 File\n",
        "USER A PW 64M\n00002 USER B PW 1G\n",
    ],
)
def test_pasted_from_xedit(write, text):
    shown = describe(write(text))
    assert [each["storage_bytes"] for each in shown["users"]] == [64 * MIB, GIB]


@pytest.mark.parametrize("line", ["> USER B PW 1G", "+USER B PW 1G", "12: MDISK 1 3390 1 1 V"])
def test_a_statement_behind_a_prefix_is_not_skipped(user, refusal, line):
    assert "something stands before" in refusal(user, line)


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("LOAD OTHER DIRPART A", "LOAD on line 2 is ignored"),
        ("SYSAFFIN ONE MDISK 201 3390 1 9 V MR", "its MDISK statement is left out"),
        ("CLASS G general user", "words after the classes"),
        ("COMMAND DEF STOR 3G STANDBY 2G", "DEFINE STORAGE 5G is ignored"),
    ],
)
def test_what_is_left_out_is_a_warning(write, statement, warning):
    directory = load_directory(write(USER + statement))
    assert warning in directory.warnings[0] and directory.users["LNX1"].classes == "G"


@pytest.mark.parametrize(
    ("operands", "mib", "no_effect"),
    [
        ("ST 2G", [2048, 0, 0], []),
        ("STORAGE MAX", [4096, 0, 0], []),
        ("STORAGE STANDBY 1G AS 2G", [2048, 1024, 0], []),
        ("STORAGE CONFIG 0.2G", [2048, 0, 0], []),
        ("STORAGE INI STANDBY REM", [256, 3840, 0], []),
        ("STORAGE 1G RESERVED 1G STANDBY REM", [1024, 2048, 1024], []),
        ("STORAGE 2G STANDBY 3G", [256, 0, 0], []),
        ("STORAGE 1G INC 2M", [1024, 0, 0], ["COMMAND DEFINE STORAGE INCREMENT"]),
        ("NIC 600", [256, 0, 0], ["COMMAND DEFINE NIC"]),
    ],
)
def test_define(user, operands, mib, no_effect):
    found = user(f"COMMAND DEF {operands}")
    sizes = found.storage_bytes, found.standby_bytes, found.reserved_bytes
    assert ([size / MIB for size in sizes], found.no_effect) == (mib, no_effect)


@pytest.mark.parametrize("operands", ["AS 152 BLK 2048", "152 2048"])
def test_a_defined_v_disk_is_a_minidisk(user, operands):
    disk = user(f"COMMAND DEF VFB-512 {operands}").disks[0x152]
    assert (disk.medium, disk.size_bytes, disk.mode.access) == ("v-disk", MIB, "W")


def test_share_and_quickdsp_become_commands(user):
    found = user("SHARE REL 200 ABS 50% LIMITHARD\nOPTION QUICK APPLMON")
    assert [command.split()[1:] for command in found.commands] == [
        ["SHARE", found.userid, "REL", "200", "ABS", "50%", "LIMITHARD"],
        ["QUICKDSP", found.userid, "ON"],
    ]
    assert not any("SHARE" in text or "QUICK" in text for text in found.no_effect)


def test_short_and_dirmaint_forms(user):
    found = user(
        "D 300 A000\nCOMMAND SET RUN ON\nMDISK 1 XXXX VDBS1024 8 MR\nMDISK 2 X GBLK4K 2 G RR"
    )
    assert found.no_effect == ["COMMAND SET RUN", "DEDICATE"]
    disks = [(d.medium, d.size_bytes, d.mode.access) for d in found.disks.values()]
    assert disks == [("v-disk", 8192, "MR"), ("image", 8192, "RR")]


def test_a_pool_makes_users_and_the_operator_is_no_guest(write):
    text = "PROFILE P\nCPU 0-1\nUSER OPERATOR PW 64M\nUSER LX PW 64M\nPOOL LOW 9 HIGH 10 PROFILE P"
    users = load_directory(write(text)).users.values()
    assert [(u.userid, u.cpus) for u in users if not u.obstacle] == [("LX00009", 2), ("LX00010", 2)]


def test_profiles_cannot_multiply_past_the_limit(write, refusal):
    links = "".join(f"LINK M {n:X} {n:X} RR\n" for n in range(1000))
    users = "".join(f"USER U{n} PW\nINCLUDE P\n" for n in range(1001))
    assert "the limit is 1,000,000" in refusal(load_directory, write(f"PROFILE P\n{links}{users}"))


@pytest.mark.parametrize(
    ("statement", "file", "mode", "parameters", "note"),
    [
        ("IPL 201 PARM 'a=1',\n 'cmma=off'", "", None, "a=1 cmma=off", "uses no ESSA"),
        ("IPL 201 PARM CMMA=ON", "cmma=off", None, "cmma=off cmma=on", "uses no ESSA"),
        ("IPL 201 PARM CMMA=ON", 'cmma="off"', "cmma", "cmma=on", "overrides its cmma="),
        ("", "page-discard=0", "cmma", "cmma=on", "overrides its page_discard="),
        ("IPL 201 PARM =b=2", "a=1", "cmma", "cmma=on b=2", "replaces the other"),
        ("", "a=1 \\\nb=\\\n2 # why", "cmma", "cmma=on a=1 b=2", "a comment"),
        ("", "root=/a cio_ignore=all,!condev", "cmma", "cmma=on root=/a", "cio_ignore=all"),
        ("", "cmm.sender=ME", "cmm1", "cmma=off cmm.sender=ME", "a guest that ignores VMRM"),
        ("CPU 0-F", "", "cmma", "cmma=on", "8 of its 16 CPUs"),
    ],
)
def test_parameters_mean_what_linux_makes_of_them(plan, statement, file, mode, parameters, note):
    planned = plan(statement, file, mode)
    assert " ".join(planned.spec.guests[0].parameters) == parameters
    assert note in "\n".join(planned.notes)


@pytest.mark.parametrize("column", [79, 80])
def test_lines_that_a_tool_cut_are_joined_or_called_ambiguous(write, refusal, column):
    def cut(text):
        return write("\n".join(text[at : at + column] for at in range(0, len(text), column)))

    assert " ".join(load_parm_file(cut("x=12 " + LONG)).parameters) == "x=12 " + LONG
    assert "ambiguous" in refusal(load_parm_file, cut("x=12 " + LONG[:100]))


def test_linux_would_take_an_accent_for_ebcdic(plan, refusal):
    assert "EBCDIC" in refusal(plan, "", "host=k\xf6ln")
    assert "EBCDIC" in refusal(plan, "IPL 201 PARM host=k\xf6ln")


@pytest.mark.parametrize("slip", ["", "think = 5ms\n"])
def test_a_toml_string_is_never_altered(write, slip):
    script = "echo".ljust(72) + "10000000\n```\na\xa0b \u200b \n"
    text = f'[workload]\n{slip}kind = "command"\ncommand = """\n{script}"""\nexpect = "a\xa0"\n'
    workload = load_experiment(write(text)).workload
    assert (workload.command, workload.expect) == (script, "a\xa0")


def test_vmrm_cannot_decide_every_microsecond(write, refusal):
    assert "at least 100ms" in refusal(load_experiment, write("[vmrm]\ninterval = 1us"))


def test_default_storage_keeps_within_a_control_group(plan, monkeypatch):
    monkeypatch.setattr(sizing, "host_memory_limit", lambda: 2 * GIB)
    assert plan("COMMAND DEFINE STORAGE 4G").spec.storage_bytes == GIB // 2
