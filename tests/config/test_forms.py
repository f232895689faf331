"""Every format gives the same result in every form, and oversized or binary input is refused."""

import json
import os

import pytest

from cpsim.config.describe import describe
from cpsim.config.render import render
from tests.config.forms import FORMS
from tests.support import REPOSITORY

DIRECTORY = """\
* Guests
PROFILE LINDFLT
 MACHINE ESA 2
 LINK MAINT 0190 0190 RR

USER $ALLOC$ NOLOG
   * An indented comment
USER LINUX01 SECRET1 512M 2G GB
 INCLUDE LINDFLT
 IPL 0201 PARM cmma=off
 OPTION NOMEMASSIST
 COMMAND SET RESERVED &USERID 64M
 MDISK 0201 3390 0010 0100 LXVOL1 MR SECRET2
 MINIOPT NOMDC
"""
CLEAN = {
    "directory": DIRECTORY,
    "experiment": '# Small\n[system]\nstorage = "1.5G"\nmdc = false\n\n[run]\nmode = "both"\n',
    "system": '[directory]\nfile = "guests"\nlogon = ["LINUX*"]\n\n[system]\nstorage = "300M"\n',
    "vmrm": "/* Who\n   shrinks */\nADMIN MSGUSER OP1\n\nNOTIFY MEMORY LINUX*,\n  WEB1\n",
    "parm": "ro cmma=no\ncio_ignore=all,!condev\nlog_buf_len=1m\n",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", CLEAN)
def test_a_form_reads_like_the_clean_file(write, kind, form):
    write(DIRECTORY, "guests")
    expected = describe(write(CLEAN[kind]))
    assert expected["kind"] == kind
    assert describe(write(FORMS[form](CLEAN[kind]))) == expected


@pytest.mark.parametrize("change", [str.lower, str.upper, str.title])
@pytest.mark.parametrize("kind", ["directory", "experiment", "vmrm"])
def test_letter_case_does_not_matter(write, kind, change):
    text = CLEAN[kind].replace(" PARM cmma=off", "")
    assert describe(write(change(text))) == describe(write(text))


def test_a_windows_code_page_in_a_comment_is_harmless(write):
    accented = "* Gäste für München\n".encode("cp1252") + DIRECTORY.encode()
    assert describe(write(accented)) == describe(write(DIRECTORY))


def test_a_long_line_keeps_what_lies_beyond_column_72(write):
    parm = " ".join(f"p{number}=1" for number in range(30))
    users = describe(write(f"USER A X 1G\nIPL 201 PARM {parm}\n"))["users"]
    assert users[0]["ipl"]["parm"] == parm


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"* nothing\n", "only comments"),
        (b"\x7fELF\x02\x02\x01" + bytes(range(256)), "not text"),
        (b"Dear reader,\n", "not a file that cpsim reads"),
        (b"/* x */\nSystem_Residence,\n Warmstart Volid RES\n", "SYSTEM CONFIG"),
        (b"\n" * 1_000_001 + b"USER A", "limit of 1000000 lines"),
        (b"[system]\n" + b"#" * (1 << 20), "limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_wrong_file_is_refused_with_its_cause(write, refusal, content, cause):
    assert cause in refusal(describe, write(content))


def test_a_disk_image_is_refused_by_its_size(write, refusal):
    path = write("USER A X 1G\n")
    os.truncate(path, 1 << 40)
    assert "limit of 64 MiB" in refusal(describe, path)


def test_what_is_not_a_file_is_refused(tmp_path, refusal):
    os.mkfifo(tmp_path / "pipe")
    assert "ordinary file" in refusal(describe, tmp_path / "pipe")
    assert "No such file" in refusal(describe, tmp_path / "absent")


@pytest.mark.parametrize(
    "path",
    [path for path in sorted((REPOSITORY / "configs").rglob("*")) if path.is_file()],
    ids=lambda path: path.name,
)
def test_shipped_files_are_understood_without_warnings(path):
    description = describe(path)
    assert render(description)
    assert not description.get("warnings")


def test_show_prints_one_json_document_and_no_password(cpsim, write):
    path = write(DIRECTORY)
    shown = cpsim("config", "show", path, "--json")
    user = json.loads(shown.stdout)["users"][1]
    assert (user["userid"], user["memassist"]) == ("LINUX01", False)
    assert (user["storage_bytes"], user["max_storage_bytes"]) == (512 << 20, 2 << 30)
    plain = cpsim("config", "show", path).stdout
    assert "LINUX01   storage 512M, maximum 2G" in plain
    assert "SECRET" not in shown.stdout + plain


def test_show_reports_a_fault_with_status_2(cpsim, write):
    path = write("USER A X 1G\nMDISK 201\n")
    shown = cpsim("config", "show", path, "--json")
    assert (shown.returncode, shown.stdout) == (2, "")
    assert f"{path}:2: MDISK lacks operands" in shown.stderr
