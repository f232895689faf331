"""Where runs are made: in this process, in a pool of processes, or on a Dask cluster."""

import fcntl
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path

from cpsim.build import cache_directory
from cpsim.config.experiment import Experiment
from cpsim.errors import CpsimError, InputError, RunError
from cpsim.experiment import runner
from cpsim.sweep.store import run_name
from cpsim.types import Json, Progress
from vmrm.control import ControlError

CONNECT_TIMEOUT_S = 10

# An experiment with its run, or with why it was aborted. Closing the iterator ends all runs.
Outcomes = Generator[tuple[Experiment, Json | str], None, None]


def one_by_one(
    experiments: Sequence[Experiment], engine: str, logs: Path, progress: Progress
) -> Outcomes:
    for experiment in experiments:
        own_logs = logs / run_name(experiment) if engine == "live" else None
        yield experiment, _attempt(experiment, engine, own_logs, progress)


def in_processes(experiments: Sequence[Experiment], engine: str, count: int) -> Outcomes:
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _follow_parent, (lifeline,))
    try:
        futures = {pool.submit(_in_worker, each, engine): each for each in experiments}
        for future in as_completed(futures):
            yield futures[future], future.result()
    except BrokenExecutor:
        raise RunError(
            "a worker was killed, perhaps for want of memory; go on with a lower --jobs"
        ) from None
    finally:
        held_end.close()
        pool.shutdown(cancel_futures=True)


def on_cluster(
    experiments: Sequence[Experiment], engine: str, address: str, progress: Progress
) -> Outcomes:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask; in the checkout, run .venv/bin/pip install -e '.[dask]'"
        ) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: cannot connect ({error}); start `dask scheduler`, and give "
            "the address that it prints"
        ) from None
    with client:
        if not client.nthreads():
            progress("the cluster has no workers yet; waiting for one")
        futures = {
            client.submit(_on_cluster, each, engine, pure=False): each for each in experiments
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # Whatever a remote worker raised, or its loss.
                outcome = f"the cluster failed to run it: {error!r}"
            yield futures[future], outcome


def _attempt(
    experiment: Experiment,
    engine: str,
    logs: Path | None = None,
    progress: Progress = lambda text: None,
) -> Json | str:
    try:
        # A worker on another machine has its own limits.
        runner.ENGINES[engine].check(experiment)
        return runner.run_one(experiment, engine, logs, progress)
    except (CpsimError, ControlError) as error:
        return str(error)


def _on_cluster(experiment: Experiment, engine: str) -> Json | str:
    with ExitStack() as held:
        if engine == "live":  # Live runs on one machine would disturb each other.
            cache_directory().mkdir(parents=True, exist_ok=True)
            lock = cache_directory() / f"live-{os.uname().nodename}.lock"
            fcntl.flock(held.enter_context(lock.open("w")), fcntl.LOCK_EX)
        return _attempt(experiment, engine)


def _in_worker(experiment: Experiment, engine: str) -> Json | str:
    try:
        return _attempt(experiment, engine)
    except SystemExit:
        os._exit(1)  # The run has cleaned up; the pool would go on to the next one.


def _follow_parent(lifeline: Connection) -> None:
    """Makes a worker unwind its run and end when the sweep ends, even if that was killed."""

    def end(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # A second one would cut the clean-up short.
        sys.exit(1)

    def watch() -> None:
        lifeline.poll(None)
        signal.pthread_kill(main_thread, signal.SIGTERM)

    main_thread = threading.get_ident()
    signal.signal(signal.SIGINT, end)
    signal.signal(signal.SIGTERM, end)
    threading.Thread(target=watch, daemon=True).start()
