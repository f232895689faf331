"""PostgreSQL under pgbench, on both engines."""

from http.client import HTTPConnection

import pytest

from cpbase.errors import InputError
from cpsim.config.loading import load_experiment
from tests.support import DEADLINE_S, REPOSITORY, run_one, spec_of
from vmrm.control import connect_unix

SMALL = "servers.count=1", "workload.size=16M", "workload.buffers=4M", "run.measure=3s"
PSQL = "chroot /mnt /usr/lib/postgresql/15/bin/psql -h /tmp -U postgres -Atc "


def experiment(*settings):
    return load_experiment(REPOSITORY / "configs/large-memory.toml", [*SMALL, *settings])


def ask(system, path):
    connection = HTTPConnection("localhost")
    with connect_unix(system.http_socket("LINUX01"), DEADLINE_S) as connection.sock:
        connection.request("GET", path)
        return connection.getresponse().read()


@pytest.mark.guests
def test_a_request_is_one_transaction_and_a_lost_update_is_seen(boot):
    system = boot(spec_of(experiment("workload.writes=1", "system.disk_delay=false")))
    assert [ask(system, "/prewarm/15"), *(ask(system, "/transact") for _ in range(5))] == [
        b"ok\n"
    ] * 6
    assert system.shell("LINUX01", PSQL + "'SELECT count(*) FROM pgbench_history'") == "5\n"
    system.shell("LINUX01", PSQL + "'UPDATE pgbench_accounts SET abalance = abalance + 1'")
    assert ask(system, "/transact") == b"wrong\n"


def test_the_model_reads_the_disk_only_for_what_no_cache_holds():
    def run(*settings):
        return run_one(experiment("run.mode=none", "workload.writes=0", *settings), "model")

    cached, large = run(), run("workload.size=480M", "run.measure=30s")
    assert cached["transactions"] and not cached["disk_reads"]
    # About a quarter of the table fits, and a transaction reads a block of it and one of its index.
    assert 0.7 < large["disk_reads"] / large["transactions"] < 1.5


def test_a_modelled_update_waits_for_its_log():
    run = run_one(experiment("workload.writes=1", "workload.connections=1"), "model")
    assert run["latency_ms"]["p50"] > run["device_model"]["io_ms"]


def test_a_size_that_pgbench_cannot_make_is_refused():
    with pytest.raises(InputError, match=r"workload.size: .*multiple of 16M"):
        experiment("workload.size=20M")
