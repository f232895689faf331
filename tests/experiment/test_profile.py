"""A profile's guests hold what it says, at its rate, on both engines and at both levels."""

import pytest

from cpbase.errors import InputError
from cpsim.config.loading import load_experiment
from tests.support import plan_of, run_one

PROFILE = """
system = { storage = "512M", paging = "1G" }
run = { measure = "4s", settle = "20s" }
servers = { count = 1, storage = "256M" }
workload = { kind = "profile", anonymous = "40M", clean = "50M", free = "60M", rate = 8 }
"""
ENGINES = ["model", pytest.param("live", marks=pytest.mark.guests)]


@pytest.fixture
def profile(tmp_path):
    (path := tmp_path / "profile.toml").write_text(PROFILE)
    return path


@pytest.mark.parametrize("engine", ENGINES)
def test_at_level_7_cp_drops_what_is_free_and_keeps_the_rest(profile, engine):
    settings = "system.level=7", "system.storage=144M", "run.mode=cmma-unused"
    run = run_one(load_experiment(profile, settings), engine)
    (guest,) = run["guests"]
    assert (run["errors"], run["bad_bodies"], guest["xstor_mib"]) == (0, 0, 0)
    assert run["tx_per_s"] > 0
    assert 90 < guest["resident_mib"] + guest["dasd_mib"] < 167, "it has used 177 MiB"


def test_the_model_holds_each_part_and_works_at_the_rate(profile):
    def measured(*settings):
        run = run_one(load_experiment(profile, ["run.mode=none", *settings]), "model")
        return run["guests"][0]["resident_mib"], run["tx_per_s"]

    (whole, rate), (less, _) = measured("run.measure=60"), measured("workload.clean=20M")
    assert whole == pytest.approx(150 + 27, abs=5)
    assert whole - less == pytest.approx(30, abs=1)
    assert rate == pytest.approx(8, rel=0.1)


@pytest.mark.parametrize("mode", ["none", "cmm1", "cmma", "both", "fpr", "balloon", "ksm"])
def test_level_7_pages_in_every_mode(profile, mode):
    settings = "system.level=7", "servers.count=8", "system.storage=320M", f"run.mode={mode}"
    run = run_one(load_experiment(profile, [*settings, "system.paging=2G"]), "model")
    assert not run["failed_guests"] and run["tx_per_s"] > 0
    assert run["paging_used_mib"] > 0 and run["xstor_in"] == run["xstor_out"] == 0


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("workload.clean=200M", "add up to 300M"),
        ("workload.dirty=100K", "less than one step"),
        ("system.level=6", "use 5.4, or 7"),
    ],
)
def test_a_profile_that_cannot_be_is_refused(profile, setting, cause):
    with pytest.raises(InputError, match=cause):
        plan_of(profile, overrides=[setting])
