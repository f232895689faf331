"""The statistics of `cpsim ab`, on made-up rounds whose true change is known."""

import random
from collections import Counter

import pytest

from cpsim.ab.verdict import Round, changes, where_the_cost_went
from cpsim.results.intervals import share_of_look
from tests.analysis.made_up import typed

USUAL = typed(transactions=200, cpu_s=1.0, cp_cpu_s=0.2, equivalent_tx_per_s=10.0)
CPU = "cpu_ms_per_tx"


def having(**fields):
    return USUAL.model_copy(update=fields)


def judged(rounds, threshold=0.1):
    return {change.key: change for change in changes(rounds, threshold)}


def stopping_early(loss, scatter, seed, most=12):
    """The outcome for CPU at the first look that has one, on a host that drifts widely."""
    noise, rounds = random.Random(seed), []
    while len(rounds) < most:
        host = noise.uniform(1, 2)
        b = host * (1 + loss) * noise.lognormvariate(0, scatter)
        rounds.append(Round(having(cpu_s=host), having(cpu_s=b)))
        if (outcome := judged(rounds)[CPU].outcome) != "undecided":
            return outcome
    return "undecided"


def test_all_looks_together_spend_the_risk_once():
    assert sum(map(share_of_look, range(100_000))) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("scatter", [0.02, 0.06, 0.2])
def test_however_noisy_equal_sides_seldom_fail_and_a_loss_seldom_passes(scatter):
    equal, slow = (Counter(stopping_early(x, scatter, n) for n in range(150)) for x in (0, 0.1))
    assert equal["worse"] <= 1
    assert slow["no worse"] + slow["better"] <= 0.05 * 150
    if scatter == 0.02:
        assert min(equal["no worse"], slow["worse"]) >= 145
    if scatter == 0.2:
        assert equal["undecided"] > 130


def test_two_rounds_decide_nothing():
    assert {change.outcome for change in changes([Round(USUAL, USUAL)] * 2, 0.1)} == {"undecided"}


@pytest.mark.parametrize(
    ("fields", "key", "change", "outcome"),
    [
        ({"equivalent_tx_per_s": 9.0}, "tx_per_s", -0.1, "worse"),
        ({"equivalent_tx_per_s": 15.0}, "tx_per_s", 0.5, "better"),
        ({"cpu_s": 0.5}, CPU, -0.5, "better"),
        ({"cpu_s": 1.05}, CPU, 0.05, "no worse"),
        ({"dasd_in": 200}, "paged_per_tx", 0, "no worse"),
        ({"dasd_in": 20000}, "paged_per_tx", 9, "worse"),
        ({"errors": 50}, "failed_percent", 19, "worse"),
    ],
)
def test_each_figure_has_its_direction_and_its_floor(fields, key, change, outcome):
    found = judged([Round(USUAL, having(**fields))] * 3)[key]
    assert (found.change, found.outcome) == (pytest.approx(change), outcome)


def test_the_threshold_is_the_users_and_a_pass_says_what_it_could_miss():
    rounds = [Round(USUAL, having(cpu_s=cpu_s)) for cpu_s in (1.039, 1.04, 1.041, 1.04)]
    assert judged(rounds, 0.03)[CPU].outcome == "worse"
    assert 0.04 < judged(rounds, 0.1)[CPU].could_miss < 0.045


@pytest.mark.parametrize(
    ("fields", "differing", "place"),
    [
        ({}, {"CPSIM_KERNEL"}, "to the guest:"),
        ({}, {"CPSIM_QEMU"}, "to the emulator:"),
        ({}, {"CPSIM_QEMU", "CPSIM_KERNEL"}, "to the guest or the emulator"),
        ({"cp_cpu_s": 0.6}, {"CPSIM_KERNEL"}, "to CP"),
        ({"host": USUAL.host.model_copy(update={"device_cpu_s": 0.4})}, set(), "its devices"),
    ],
)
def test_a_failure_says_where_the_cost_went(fields, differing, place):
    rounds = [Round(USUAL, having(cpu_s=1.5, **fields))] * 3
    assert place in where_the_cost_went(changes(rounds, 0.1), rounds, differing)
