"""A modelled system inside the page: CP in WebAssembly, and VMRM in this same thread."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from cpbase.errors import InputError, RunError
from cpbase.sample import Sample, users_by_id
from cpbase.units import GIB, format_size
from cpsim.config.experiment import Experiment
from cpsim.config.system import SystemPlan, plan_system
from cpsim.spec import VMRM_USERID, SystemSpec
from cpsim.system.checks import check_guests
from cpsim.system.logs import Logs
from cpsim.system.manifest import GuestKind, Manifest
from cpsim.system.modelled import ModelDefinition, wait_booted
from cpsim.system.rundir import RunDirectory
from cpsim.system.running import RunningSystem
from vmrm.assembly import make_tuner
from vmrm.control import Control, Response
from vmrm.service import Service
from vmrm.settings import VmrmSpec

# An instance of cp-sim/model/src/browser.rs, which answers a line with a line.
Model = Callable[[str], str]
NewModel = Callable[[], Model]

# For one system. IBM's study just fits.
MOST_GUESTS = 72
MOST_GUEST_BYTES = 72 * GIB
MOST_TIER_BYTES = 64 * GIB
MOST_FILES = 20_000
MOST_CLIENTS = 1024


def checked(experiment: Experiment) -> SystemPlan:
    """Raises `InputError` if a browser cannot run the experiment."""
    groups, sizes = experiment.server_groups(), experiment.storage_by_user()
    sizes |= experiment.client_storage("model")
    system, swap = experiment.system, sum(g.swap_of(u) for g in groups for u in g.machines)
    for what, amount, most in (
        ("the number of guests", len(sizes), MOST_GUESTS),
        ("the guests' memory in all", sum(sizes.values()), MOST_GUEST_BYTES),
        ("the guests' swap space in all", swap, MOST_GUEST_BYTES),
        ("real storage", system.storage, MOST_TIER_BYTES),
        ("xstor", system.xstor, MOST_TIER_BYTES),
        ("paging space", system.paging, 4 * MOST_TIER_BYTES),
        ("the number of files", max(g.workload.files for g in groups), MOST_FILES),
        ("a workload's size", max(g.workload.size for g in groups), MOST_TIER_BYTES),
        ("the number of clients", sum(group.clients for group in groups), MOST_CLIENTS),
    ):
        if amount > most:
            text = format_size if most >= GIB else str
            raise InputError(
                f"A browser cannot hold this: {what} is {text(amount)}, and the lab's limit is "
                f"{text(most)}. Lower it, or use `cpsim compare --engine model`."
            )
    plan = plan_system(experiment, "model", measured=True)
    check_guests(plan.spec)
    return plan


class _Direct(Control):
    def __init__(self, model: Model) -> None:
        self._model = model

    def _exchange(self, request: bytes) -> bytes:
        try:
            return self._model(request.decode()).encode()
        except Exception as error:  # JavaScript's, for a trap
            raise RunError(
                f"The model has stopped, probably for want of memory ({error}). "
                "Choose a smaller machine or load."
            ) from None


class _WithVmrm(_Direct):
    """Lets VMRM act whenever it is due, and before anyone else, as the model's process does."""

    def __init__(self, model: Model, spec: SystemSpec, decisions: TextIO) -> None:
        super().__init__(model)
        self._spec, self._decisions = spec.vmrm or VmrmSpec(()), decisions
        self._vmrm: Service | None = None

    def define(self, document: dict[str, object]) -> None:
        self._request(document)

    def command(self, text: str, user: str | None = None) -> Response:
        response = super().command(text, user)
        if not users_by_id(super().sample())[VMRM_USERID]["logged_on"]:
            self._vmrm = None
        elif not self._vmrm:
            tuner = make_tuner(self._spec)
            self._vmrm = Service(_Direct(self._model), self._spec, tuner, self._decisions)
        return response

    def sample(self, at_s: float = 0.0, census: bool = False) -> Sample:
        while self._vmrm and _on_cps_clock(self._vmrm.due_s) <= _on_cps_clock(at_s):
            self._vmrm.decide()
        return super().sample(at_s, census)


def _on_cps_clock(time_s: float) -> int:
    return math.ceil(time_s * 1e6)


@contextmanager
def started(spec: SystemSpec, new_model: NewModel) -> Iterator[RunningSystem]:
    """With its guests booted. VMRM is not logged on yet."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        directory, logs = RunDirectory(folder), Logs(folder)
        control = _WithVmrm(new_model(), spec, cleanup.enter_context(logs.decisions.open("a")))
        autolog = [guest.userid for guest in spec.guests if guest.autolog]
        document = ModelDefinition(spec, directory, logs, folder).document(autolog)
        control.define(document)
        guests = dict.fromkeys((guest.userid for guest in spec.guests), GuestKind.MODELLED)
        system = RunningSystem(directory, Manifest(0, str(folder), guests, []), control)
        control.set_disk_delay(False)
        wait_booted(system)
        control.set_disk_delay(spec.devices.delay)
        yield system
