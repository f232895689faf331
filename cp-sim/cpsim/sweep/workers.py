"""Where runs are made: in this process, in a pool of processes, or on a Dask cluster."""

import fcntl
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from pathlib import Path

from cpsim.build import cache_directory
from cpsim.config.experiment import Experiment
from cpsim.errors import CpsimError, InputError, RunError
from cpsim.experiment import runner
from cpsim.sweep.inputs import Digests, Inputs, changes
from cpsim.sweep.store import run_name, source_mark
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
    """Each worker has a pipe of its own, so it may end at any moment.

    A `ProcessPoolExecutor` waits for ever for the rest of a result that was cut short, and its
    workers swallow a `SystemExit` that comes while they report.
    """
    context = multiprocessing.get_context("spawn")
    waiting = deque(experiments)
    running: dict[Connection, Experiment] = {}

    def hand_out(pipe: Connection) -> None:
        if waiting:
            running[pipe] = waiting.popleft()
            with _reaching_worker():
                pipe.send(running[pipe])

    with ExitStack() as workers, ExitStack() as pipes:  # Closing the pipes ends the workers.
        lifeline, _held_end = map(pipes.enter_context, context.Pipe(duplex=False))
        for _ in range(count):
            ours, theirs = map(pipes.enter_context, context.Pipe())
            worker = context.Process(target=_work, args=(engine, theirs, lifeline))
            with _interrupts_held():
                worker.start()
                workers.callback(worker.join)
            theirs.close()
            hand_out(ours)
        while running:
            ready = wait(running)
            for pipe in [each for each in running if each in ready]:
                with _reaching_worker():
                    experiment, outcome = running.pop(pipe), pipe.recv()
                if isinstance(outcome, Exception):
                    raise outcome
                yield experiment, outcome
                hand_out(pipe)


def on_cluster(
    experiments: Mapping[Experiment, Digests],
    engine: str,
    out: Path,
    address: str,
    progress: Progress,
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


def _on_cluster(
    experiment: Experiment, engine: str, software: str, inputs: Digests, out: Path
) -> Json | str:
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
            lock = cache_directory() / f"live-{os.uname().nodename}.lock"
            fcntl.flock(held.enter_context(lock.open("w")), fcntl.LOCK_EX)
        return _attempt(experiment, engine, None, end_if_cancelled)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A worker inherits this, and so prints no traceback for Ctrl-C before it has its handler."""
    resource_tracker.ensure_running()  # Starting that would let the signal through again.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _reaching_worker() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise RunError(
            "a worker was killed, perhaps for want of memory; go on with a lower --jobs"
        ) from None


def _work(engine: str, pipe: Connection, lifeline: Connection) -> None:
    try:
        _follow_parent(lifeline)
        while True:
            experiment = pipe.recv()
            outcome: Json | str | Exception
            try:
                outcome = _attempt(experiment, engine)
            except Exception as error:
                error.add_note(f"In the worker:\n{traceback.format_exc()}")
                outcome = error
            pipe.send(outcome)
    except (EOFError, OSError, SystemExit):
        os._exit(0)  # The run has cleaned up, and a signal during Python's own exit is noisy.


def _follow_parent(lifeline: Connection) -> None:
    """Makes a worker unwind its run and end when the sweep ends, even if that was killed."""

    def end(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)  # A second one would cut the clean-up short.
        sys.exit(1)

    def watch() -> None:
        lifeline.poll(None)
        signal.pthread_kill(main_thread, signal.SIGTERM)

    main_thread = threading.get_ident()
    signal.signal(signal.SIGINT, end)
    signal.signal(signal.SIGTERM, end)
    threading.Thread(target=watch, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
