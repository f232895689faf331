"""Measurements and lessons in the page, by the same method as the commands."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from cpsim import __version__
from cpsim.config.experiment import Experiment
from cpsim.experiment import runner
from cpsim.experiment.describing import describe_run
from cpsim.experiment.procedure import measure
from cpsim.experiment.testbed import Testbed
from cpsim.experiment.verdict import judged
from cpsim.lab import embedded
from cpsim.lab.picture import WatchedTestbed
from cpsim.lesson.apparatus import Apparatus, Cases
from cpsim.results.result import Result
from cpsim.results.schema import Run
from cpsim.types import Json

PICTURE_EVERY_S = 0.15
VERSIONS = {"cpsim": __version__, "lab": "WebAssembly"}


class InThePage(Apparatus):
    """`show` gets pictures of each system while it runs."""

    def __init__(
        self,
        new_model: embedded.NewModel,
        show: Callable[[Json], None],
        settings: Sequence[str] = (),
        overrides: Sequence[str] = (),
    ) -> None:
        super().__init__(settings, overrides)
        self._new_model, self._show = new_model, show

    def check(self, experiment: Experiment) -> None:
        embedded.checked(experiment)

    @contextmanager
    def start(self, experiment: Experiment, label: str = "") -> Iterator[Testbed]:
        plan, shown_at = embedded.checked(experiment), time.monotonic()

        def show_now_and_then() -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at >= PICTURE_EVERY_S:
                self._show(testbed.picture())
                shown_at = time.monotonic()

        with embedded.started(plan.spec, self._new_model) as running:
            label = label or experiment.run.mode.name
            testbed = WatchedTestbed(label, plan, running, show_now_and_then)
            yield testbed
            self._show(testbed.picture())

    def measure_each(self, experiments: Mapping[str, Experiment]) -> Result:
        plans = [*map(embedded.checked, experiments.values())]
        planned = (note for plan in plans for note in plan.notes)
        remarks = runner.announce([*experiments.values()], "model", planned, _quietly)
        runs: list[Run] = []
        for label, plan in zip(experiments, plans, strict=True):
            with self.start(plan.experiment, label) as testbed:
                measured = measure(plan.timed, testbed, _quietly)
                runs.append(judged(describe_run(plan.experiment, "model", VERSIONS, measured)))
        return Result(runs=runs, aborted=[], notes=runner.notes(runs, remarks, None))

    def _measure(self, cases: Cases) -> Result:
        return self.measure_each({label: self.experiment(*own) for label, own in cases.items()})


def _quietly(text: str) -> None:
    """The pictures show the progress."""
