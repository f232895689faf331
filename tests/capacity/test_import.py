"""`cpsim import`, on made-up pastes in z/VM's layouts."""

import codecs
import tomllib

import pytest

from cpbase.errors import InputError
from cpbase.units import GIB, MIB
from cpsim.config.loading import load_experiment
from cpsim.transcripts.experiment import as_experiment
from cpsim.transcripts.reading import read_pastes

STORAGE = """\
q stor
STORAGE = 12G CONFIGURED = 12G INC = 1M STANDBY = 0  RESERVED = 0
Ready; T=0.01/0.01 09:14:02
"""
PAGING = """\
q alloc page
                EXTENT     EXTENT  TOTAL  PAGES   HIGH    %
VOLID  RDEV      START        END  PAGES IN USE   PAGE USED
------ ---- ---------- ---------- ------ ------ ------ ----
PAG001 0A01          1      10016  1761K  80211  91002   4%
PAG002 0A02          1      10016  1761K  79007  90114   4%
                                  ------ ------        ----
SUMMARY                            3521K 159218          4%
USABLE                             3521K 159218          4%
"""
SPOOL = """\
q alloc spool
SPL001 0B01          1       3338 600840  20011  31002   3%
SUMMARY                           600840  20011          3%
"""
MEMINFO = """\
root@{}:~# cat /proc/meminfo
MemTotal:        2010000 kB
MemFree:          300000 kB
Buffers:           24000 kB
Cached:          1000000 kB
Dirty:             10240 kB
AnonPages:        614400 kB
SwapTotal:        524288 kB
"""


def user(userid, size="2G", pages=480000, booted="DEV 0201"):
    return f"""\
ind user {userid.lower()}
USERID={userid:8} MACH=Z   STOR={size} VIRT=V XSTORE=---
IPLSYS={booted} DEVNUM=00011
PAGES: RES={pages}  WS={pages // 4}  LOCKEDREAL=0  RESVD=0
NPREF=0  PREF=0  READS=0  WRITES=0
CPU 00: CTIME=10:00 VTIME=055:00 TTIME=060:00 IO=001200
"""


USERS = (
    user("WEB1") + user("WEB2") + user("ORA1", "8G", 1500000) + user("TCPIP", "128M", 900, "CMS")
)
WHOLE = STORAGE + PAGING + SPOOL + USERS + MEMINFO.format("web1")


@pytest.fixture
def imported(tmp_path):
    def read(text):
        (path := tmp_path / "cp.txt").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return as_experiment(read_pastes([path]))

    return read


def test_a_system_with_a_group_for_each_kind_of_guest(imported, tmp_path):
    found = imported(WHOLE)
    (path := tmp_path / "mine.toml").write_text(found.text)
    experiment = load_experiment(path)
    system, web = experiment.system, experiment.groups["web"]
    assert (system.level, system.storage, system.paging) == (7, 12 * GIB, 2 * 1761 * 4 * MIB)
    assert experiment.disks.paging_volumes == 2
    assert found.counts == {"web": 2, "ora": 1}
    assert (web.storage, web.swap, web.workload.cpu) == (2 * GIB, 512 * MIB, 0.1)
    assert web.workload.anonymous == pytest.approx(660 * MIB, rel=0.05)
    assert web.workload.clean == pytest.approx(984 * MIB, rel=0.02)
    assert "groups.ora.workload.anonymous" in experiment.assumed
    assert "groups.web.workload.anonymous" not in experiment.assumed


def test_each_value_names_its_line_or_is_assumed(imported):
    lines = [line for line in imported(WHOLE).text.splitlines() if " = " in line]
    assert 'storage = "12G" # cp.txt:2' in lines
    assert all("cp.txt:" in line or "assumed" in line for line in lines)


def test_what_is_missing_comes_with_its_command(imported):
    missing = "\n".join(imported(STORAGE + USERS).missing)
    assert "paging space; QUERY ALLOC PAGE gives it" in missing
    assert "ORA1, WEB1, WEB2; `cat /proc/meminfo`" in missing.replace(" and", ",")


def each_line(change):
    return "".join(map(change, WHOLE.splitlines(keepends=True)))


@pytest.mark.parametrize(
    "text",
    [
        each_line(lambda line: "> > " + line),
        each_line(lambda line: "09:14:02 " + line),
        each_line(lambda line: "[2026-03-01 09:14:02.118] " + line),
        each_line(lambda line: line + " " * 60 + "MORE...   VMSYS1\n"),
        each_line(lambda line: line.rstrip().ljust(80) + "\r\n\r\n"),
        WHOLE.replace("root@", "\x1b[?2004h\x1b]0;a title\x07\x1b[01;32mroot\x1b[0m@"),
        codecs.BOM_UTF8 + WHOLE.encode(),
        WHOLE.encode("utf-16"),
        WHOLE.replace("  ", "\N{NO-BREAK SPACE} "),
    ],
    ids=[
        "mail",
        "time",
        "log",
        "page breaks",
        "padded",
        "colours",
        "BOM",
        "UTF-16",
        "no-break spaces",
    ],
)
def test_the_form_of_a_paste_does_not_matter(imported, text):
    assert tomllib.loads(imported(text).text) == tomllib.loads(imported(WHOLE).text)


def test_a_spool_table_is_not_paging_space_even_without_its_command(imported):
    found = imported(STORAGE + SPOOL.partition("\n")[2] + USERS)
    assert "paging space; QUERY ALLOC PAGE gives it" in found.missing


def test_hyptop_gives_sizes_and_load(imported):
    table = """\
system   #cpu    cpu  memuse  memmax
(str)     (#)    (%)   (GiB)   (GiB)
APP1        2  30.00    1.50    2.00
APP2        2  10.00    1.40    2.00
            4  40.00    2.90    4.00
"""
    group = tomllib.loads(imported(STORAGE + table).text)["groups"]["app"]
    assert (group["count"], group["storage"], group["cpus"]) == (2, "2G", 2)
    assert group["workload"]["cpu"] == "20.0%"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Dear all,\nthe system is slow.\n", "nothing in it is the output of a command"),
        (STORAGE + PAGING, "Missing: the size and memory of any Linux guest"),
        ("q v stor\nSTORAGE = 2G\n" + user("WEB1"), "cp.txt:2 is a user's size"),
        ("STORAGE = 2G\n" + user("WEB1"), "could be a user's size"),
        (WHOLE + STORAGE.replace("12G", "48G"), "one system at a time"),
        (STORAGE + USERS + MEMINFO.format("ora1"), "ORA1, whose size is 8G"),
        (STORAGE + USERS + "MemTotal: 2010000 kB\n", "paste all of /proc/meminfo"),
    ],
)
def test_a_paste_that_cannot_be_used_is_refused_with_the_cause(imported, text, cause):
    with pytest.raises(InputError, match=cause):
        imported(text)


def test_no_file_is_replaced_unasked(cpsim, tmp_path):
    paste, out = tmp_path / "cp.txt", tmp_path / "mine.toml"
    paste.write_text(WHOLE)
    out.write_text("# mine\n")
    for options, cause in ([out], "--force"), ([paste, "--force"], "one of the pastes"):
        done = cpsim("import", paste, "--out", *options)
        assert done.returncode == 2 and cause in done.stderr
    assert (out.read_text(), paste.read_text()) == ("# mine\n", WHOLE)
    assert "web (2), ora (1)" in cpsim("import", paste, "--out", out, "--force").stdout
