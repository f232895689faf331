"""An experiment's clients, for a system that `cpsim up` started."""

import json
from contextlib import ExitStack, suppress

from cpbase.errors import RunError
from cpbase.locks import locked
from cpsim.config.dilation import dilated
from cpsim.config.experiment import Experiment
from cpsim.experiment.engines import testbed_of
from cpsim.experiment.testbed import Clients, Tally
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
        """`cpsim up` leaves it once the guests are ready: undilated, so within the keys' limits."""
        if self._experiment is None:
            with suppress(FileNotFoundError):
                saved = self._system.directory.experiment.read_bytes()
                self._experiment = dilated(Experiment.model_validate(json.loads(saved)))
        return self._experiment

    @property
    def running(self) -> bool:
        return self._clients is not None

    def start(self) -> None:
        if (experiment := self.experiment) is None:
            raise RunError("Load needs a system that `cpsim up` started with a workload.")
        with ExitStack() as held:
            # Two dashboards would each see a part of the responses.
            busy = RunError("Another dashboard is running the load.")
            held.enter_context(locked(self._system.directory.load_lock, if_held=busy))
            self._clients = held.enter_context(testbed_of(experiment, self._system).clients("load"))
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
