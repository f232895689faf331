"""s390-tools' own daemon as a mode."""

import pytest

from cpbase.errors import InputError, RunError
from cpsim.config.cpuplugd import USUAL_CONF, load_cpuplugd_conf
from cpsim.config.kinds import refuse_other_kind
from cpsim.config.loading import load_experiment
from cpsim.config.modes import Mode
from cpsim.experiment import engines
from tests.support import REPOSITORY, eventually, load_system

RULES = """# Whatever happens, take 1000 pages at a time.
update = "1"
CMM_MIN="0"
CMM_MAX="5000"
CMM_INC="1000"
unused="vmstat.not_read_by_any_rule"
scans="vmstat.{counter}[0] - vmstat.{counter}[1]"
MEMPLUG="scans < 0"
MEMUNPLUG="meminfo.MemFree > 0"
"""


def system_with(tmp_path, rules):
    (tmp_path / "cpuplugd.conf").write_text(rules, encoding="utf-16", newline="\r\n")
    (tmp_path / "user.direct").write_text("USER ONE NOPASS 128M\n")
    settings = "run.mode=cpuplugd", f"cpuplugd.conf={tmp_path}/cpuplugd.conf"
    return load_system(tmp_path / "user.direct", None, settings)[0]


@pytest.mark.guests
def test_the_users_rules_move_the_balloon_without_vmrm(tmp_path, boot):
    system = boot(system_with(tmp_path, RULES.format(counter="pgscan_direct")))
    eventually(lambda: system.shell("ONE", "cat /proc/sys/vm/cmm_pages") == "5000\n")
    assert system.user("ONE")["counters"]["diag10_pages"] >= 5000
    assert not system.user("VMRMSVM")["logged_on"]


@pytest.mark.guests
@pytest.mark.parametrize(
    ("counter", "cause"),
    [
        ("pgscan_direct_dma", r"vmstat.pgscan_direct_dma, which Linux .* one of: .*pgscan_direct "),
        ("pgscan_direct))", "cpuplugd refuses its rules: .*parsing error"),
    ],
)
def test_rules_that_cannot_run_stop_the_start(tmp_path, boot, counter, cause):
    with pytest.raises(RunError, match=cause):
        boot(system_with(tmp_path, RULES.format(counter=counter)))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('CMM_INC="1000"', "", "without CMM_INC"), ('"5000"', "5000", r":4: write NAME=")],
)
def test_a_faulty_file_is_refused_before_anything_boots(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        system_with(tmp_path, RULES.replace(old, new))


def test_it_is_never_taken_for_a_parm_file(cpsim):
    assert cpsim("config", "show", USUAL_CONF).stdout.startswith("cpuplugd.conf, which reads")
    with pytest.raises(InputError, match=r"this is a cpuplugd.conf, where a Linux parm file"):
        refuse_other_kind(USUAL_CONF, "parm")


def test_the_shipped_rules_read_only_what_is_available():
    assert load_cpuplugd_conf(USUAL_CONF).counters == ["meminfo.MemAvailable"]


def test_it_goes_with_neither_vmrm_nor_the_model():
    with pytest.raises(InputError, match="would fight"):
        Mode.parse("cpuplugd+cmm1")
    experiment = load_experiment(REPOSITORY / "configs/demo.toml", ["run.mode=cpuplugd+cmma"])
    with pytest.raises(InputError, match="needs real guests"):
        engines.checked(experiment, "model")
