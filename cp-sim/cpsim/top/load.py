"""An experiment's clients, for a system that `cpsim up` started."""

import fcntl
import json
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from cpsim.build import rust
from cpsim.config.dilation import dilated
from cpsim.config.experiment import Experiment
from cpsim.errors import RunError
from cpsim.experiment.clients import generate_load
from cpsim.experiment.engine import Clients, Tally
from cpsim.experiment.model import ModelBench
from cpsim.experiment.webdisk import file_checksums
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
            raise RunError("Load needs a system that `cpsim up` started from an experiment.")
        with ExitStack() as held:
            # Two dashboards would each see a part of the responses.
            lock = held.enter_context(self._system.directory.load_lock.open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RunError("Another dashboard is running the load.") from None
            self._clients = held.enter_context(self._clients_of(experiment))
            self._held = held.pop_all()

    def _clients_of(self, experiment: Experiment) -> AbstractContextManager[Clients]:
        if self.modelled:
            return ModelBench(experiment, self._system).clients("load")
        # Building anything now would write over the screen. CP's folder has a generator to match.
        program = Path(f"/proc/{self._system.cp_pid}/exe").readlink().with_name(rust.LOAD)
        sockets = {userid: self._system.http_socket(userid) for userid in experiment.userids}
        return generate_load(program, experiment, sockets, file_checksums, "load")

    def stop(self) -> None:
        self._clients = None
        self._held.close()

    def take(self) -> dict[str, Tally]:
        try:
            return self._clients.take() if self._clients else {}
        except RunError:
            self.stop()
            raise
