"""An experiment's clients, for a system that `cpsim up` started."""

import fcntl
import json
from contextlib import ExitStack, suppress

from cpsim.config.experiment import Experiment
from cpsim.errors import RunError
from cpsim.experiment.bench import Clients, Tally
from cpsim.experiment.live import LiveBench
from cpsim.experiment.model import ModelBench
from cpsim.system import RunningSystem
from cpsim.system.manifest import GuestKind


class Load:
    def __init__(self, system: RunningSystem) -> None:
        self._system = system
        self._experiment: Experiment | None = None
        self.modelled = GuestKind.MODELLED in system.guests.values()
        self._held = ExitStack()
        self._clients: Clients | None = None

    @property
    def experiment(self) -> Experiment | None:
        """`cpsim up` leaves it only once the guests are ready."""
        if self._experiment is None:
            with suppress(FileNotFoundError):
                saved = self._system.directory.experiment.read_bytes()
                self._experiment = Experiment.model_validate(json.loads(saved))
        return self._experiment

    @property
    def running(self) -> bool:
        return self._clients is not None

    def start(self) -> None:
        if (experiment := self.experiment) is None:
            raise RunError("Load needs a system that `cpsim up` started from an experiment.")
        with ExitStack() as held:
            # Two dashboards would each see a part of the responses.
            lock = held.enter_context(self._system.directory.load_lock.open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RunError("Another dashboard is running the load.") from None
            bench = ModelBench if self.modelled else LiveBench
            clients = bench(experiment, self._system).clients(prime=False)
            self._clients = held.enter_context(clients)
            self._held = held.pop_all()

    def stop(self) -> None:
        self._clients = None
        self._held.close()

    def take(self) -> dict[str, Tally]:
        try:
            return self._clients.take() if self._clients else {}
        except RunError:
            self.stop()
            raise
