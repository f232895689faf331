"""VMRM CONFIG and Linux parm files."""

import pytest

from cpbase.errors import FileError
from cpsim.config.describe import describe
from cpsim.config.parmfile import load_parm_file
from tests.config.forms import records
from vmrm.config import load_config, matches


def test_notify_takes_wildcards_comments_and_continuation(write):
    config = load_config(
        write(
            "* NOTIFY MEMORY OLD\n/* a /* nested */ comment, it's\n * long */\n"
            "notify memory web*/* all */ , /* more, below */\n  * skipped\n  DB1\n"
            "NOTIFY MEMORY APP1,APP2\n"
        )
    )
    assert config.notify == ("WEB*", "DB1", "APP1", "APP2")
    userids = "WEB", "web07", "DB1", "DB10", "OLD"
    notified = [any(matches(pattern, userid) for pattern in config.notify) for userid in userids]
    assert notified == [True, True, True, False, False]


def test_goals_are_accepted_and_reported_as_having_no_effect(write):
    text = "ADMIN MSGUSER OP1\nWORKLOAD W,\n USER LINUX*\nGOAL G VELOCITY CPU 50\n"
    assert describe(write(text)) == {
        "kind": "vmrm",
        "notify_memory": [],
        "message_user": "OP1",
        "no_effect": ["WORKLOAD W USER LINUX*", "GOAL G VELOCITY CPU 50"],
    }


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("NOTFY MEMORY A", "did you mean NOTIFY"),
        ("NOTIFY MEMORY", "needs MEMORY and user ids"),
        ("NOTIFY MEMORY L*X", "only at the end"),
        ("NOTIFY MEMORY A,", "ends with a comma"),
        ("ADMIN MSGUSER", "needs MSGUSER and a user id"),
        ("/* open\nNOTIFY MEMORY A", "never ends"),
    ],
)
def test_a_fault_in_vmrm_config_names_its_line(write, statement, message):
    with pytest.raises(FileError, match=f"input:2: .*{message}"):
        load_config(write(f"* first\n{statement}\n"))


def test_parameters_keep_their_case_and_the_last_value_wins(write):
    shown = describe(write('cmma=on TERM=dumb\n# cmma=yes\ndyndbg="file a.c +p" ro cmma=no\n'))
    assert shown["parameters"] == ["cmma=on", "TERM=dumb", 'dyndbg="file a.c +p"', "ro", "cmma=no"]
    assert (shown["cmma"], shown["values"]["cmma"]) == (False, "no")


def test_a_full_record_runs_on_into_the_next(write):
    url = "repo=http://example.org/" + "x" * 70
    assert load_parm_file(write(records([url[:80], url[80:], "ro"]))).parameters == (url, "ro")


def test_secrets_are_hidden_from_display_but_reach_the_kernel(write):
    path = write("ssh.password=hush repo=ftp://me:hush@host/a\n")
    assert describe(path)["parameters"] == ["ssh.password=***", "repo=ftp://me:***@host/a"]
    assert load_parm_file(path).parameters[0] == "ssh.password=hush"


def test_length_limits_and_faults_of_a_parm_file(write, refusal):
    assert not load_parm_file(write("a" * 895)).warnings
    assert "only 895" in load_parm_file(write("a" * 896)).warnings[0]
    assert "limit of 3500" in refusal(load_parm_file, write("a" * 3501))
    assert "input:2: cmma cannot be 'maybe'" in refusal(load_parm_file, write("ro\ncmma=maybe"))
    assert "never ends" in refusal(load_parm_file, write('a="b c'))
