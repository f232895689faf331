"""Where runs are made: in this process, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path

import pebble

from cpbase.errors import CpsimError, InputError, RunError
from cpbase.locks import locked
from cpsim.build import cache_directory
from cpsim.config.experiment import Experiment
from cpsim.experiment import engines, runner
from cpsim.results.schema import Run
from cpsim.sweep.inputs import Digests, Inputs, changes
from cpsim.sweep.store import run_name, source_mark
from cpsim.types import EngineName, Progress
from vmrm.control import ControlError

CONNECT_TIMEOUT_S = 10

# An experiment with its run, or with why it was aborted. Closing the iterator ends all runs.
Outcomes = Generator[tuple[Experiment, Run | str], None, None]
Start = Callable[[Experiment], Future[Run | str]]


def one_by_one(
    experiments: Sequence[Experiment], engine: EngineName, logs: Path, progress: Progress
) -> Outcomes:
    for experiment in experiments:
        own_logs = logs / run_name(experiment) if engine == "live" else None
        yield experiment, _attempt(experiment, engine, own_logs, progress)


def in_processes(experiments: Sequence[Experiment], engine: EngineName, count: int) -> Outcomes:
    with processes(engine, count) as start:
        futures = {start(each): each for each in experiments}
        for future in as_completed(futures):
            yield futures[future], future.result()


@contextmanager
def processes(engine: EngineName, count: int) -> Iterator[Start]:
    """Leaving it ends all runs."""
    spawn = multiprocessing.get_context("spawn")
    with pebble.ProcessPool(count, initializer=follow_parent, context=spawn) as pool:

        def start(experiment: Experiment) -> Future[Run | str]:
            with _ctrl_c_held_back():
                future: Future[Run | str] = pool.schedule(_attempt, [experiment, engine])
            return future

        try:
            yield start
        except pebble.ProcessExpired:
            raise RunError(
                "a worker was killed, perhaps for want of memory; go on with a lower --jobs"
            ) from None
        finally:
            pool.stop()


def on_cluster(
    experiments: Mapping[Experiment, Digests],
    engine: EngineName,
    out: Path,
    address: str,
    progress: Progress,
) -> Outcomes:
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask; install cpsim with that extra, as in pip install '.[dask]'"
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
        software = source_mark(engine)
        futures = {
            client.submit(_on_cluster, each, engine, software, inputs, out, pure=False): each
            for each, inputs in experiments.items()
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # Whatever a remote worker raised, or its loss.
                outcome = f"the cluster failed to run it: {error!r}"
            yield futures[future], outcome


def _attempt(
    experiment: Experiment,
    engine: EngineName,
    logs: Path | None = None,
    progress: Progress = lambda text: None,
) -> Run | str:
    try:
        return runner.run_one(engines.checked(experiment, engine), logs, progress)
    except (CpsimError, ControlError) as error:
        return str(error)


def _on_cluster(
    experiment: Experiment, engine: EngineName, software: str, inputs: Digests, out: Path
) -> Run | str:
    """A worker has files and programs of its own, which must be like those of the sweep."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def end_if_cancelled(_progress: str) -> None:
        if task.state == "cancelled":  # Dask cannot interrupt a task that has begun.
            raise RunError("the sweep was interrupted")

    if source_mark(engine) != software:
        return (
            f"worker {worker.name} has another cpsim, or other CPSIM_ variables, than this "
            "command; give it the same, and start it again"
        )
    if changed := changes(inputs, Inputs(out).of(experiment)):
        return f"worker {worker.name} has another {changed[0]}; copy yours there"
    with ExitStack() as held:
        if engine == "live":  # Live runs on one machine would disturb each other.
            cache_directory().mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(cache_directory() / f"live-{os.uname().nodename}.lock"))
        return _attempt(experiment, engine, None, end_if_cancelled)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Workers inherit the mask, so that Ctrl-C cannot reach one whose Python is still starting."""
    resource_tracker.ensure_running()  # Starting it later would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def follow_parent() -> None:
    """Ends a worker when its command ends, even if that was killed. Its CP then follows."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
