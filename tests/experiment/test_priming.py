"""Priming inside the guests."""

import os
import signal

import pytest

from cpbase.sample import users_by_id
from cpsim.config.dilation import dilated
from cpsim.config.experiment import Experiment
from cpsim.experiment.describing import describe_run
from cpsim.experiment.engines import checked, started
from cpsim.experiment.live.priming import plan_turns, prime_in_guests
from cpsim.experiment.procedure import measure
from cpsim.experiment.testbed import Tally
from cpsim.experiment.verdict import judged
from tests.support import eventually

MIB = 1 << 20


def test_each_server_reads_every_file_once_in_an_order_of_its_own():
    first, again, other = (list(plan_turns(70, MIB, seed)) for seed in ("1 A", "1 A", "1 B"))
    assert first == again != other
    assert [len(turn) for turn in first] == [32, 32, 6]
    assert sorted(file for turn in first for file in turn) == list(range(70))
    assert list(map(len, plan_turns(2, 1024 * MIB, "1 A"))) == [1, 1]


def test_a_server_that_cannot_prime_counts_as_one_error(tmp_path):
    total = Tally()
    with prime_in_guests({"LINUX01": tmp_path / "absent.agent"}, 10, MIB, seed=1) as primer:

        def has_finished():
            total.add(primer.take()["LINUX01"])
            return total.finished

        eventually(has_finished)
        total.add(primer.take()["LINUX01"])
    assert (total.errors, total.files_read) == (1, 0)
    assert total.failing == "its exec agent does not answer"


@pytest.mark.guests
def test_requests_find_all_cached_and_a_hung_server_does_not_hold_priming_up():
    experiment = Experiment.model_validate(
        {
            "system": {"storage": "512M", "xstor": "0", "paging": "64M"},
            "servers": {"count": 2, "storage": "192M"},
            "workload": {"files": 100, "think": "20ms", "timeout": "2s"},
            "run": {"prime": "guest", "dilation": 2, "measure": "1s", "settle": "0s"},
        }
    )

    stopped = []

    def stop_one(progress):
        if progress.startswith("priming") and not stopped:
            stopped.append(users_by_id(bench.control.sample())["LINUX02"]["pid"])
            os.kill(stopped[0], signal.SIGSTOP)

    with started(checked(experiment), None, print) as bench:
        measurement = measure(dilated(experiment), bench, stop_one)
    run = judged(describe_run(experiment, "live", {}, measurement)).as_json()
    assert [problem.split(":")[0] for problem in run["problems"]] == ["LINUX02 hung"]
    assert (run["priming"]["files_read"], run["priming"]["transactions"]) == (100, 0)
    primed = measurement.priming.counts
    # The saved system already holds one file.
    assert primed["mdc_hits"] + primed["mdc_misses"] >= 99 * 256
    # Apache's first request may still read some of its own text.
    assert run["transactions"] > 0 and run["mdc_hits"] + run["mdc_misses"] < 256
    assert run["device_model"]["io_ms"] == 24 and run["seconds"] >= 2
    assert run["host"]["peak_memory_mib"] >= run["host"]["memory_mib"] > 100
