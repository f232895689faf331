"""Makes the runs that are not yet saved, and gathers all of them into one result."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import click

from cpbase.errors import InputError
from cpsim.config.demand import priming_requests
from cpsim.config.experiment import Experiment
from cpsim.config.system import plan_system
from cpsim.experiment import engines, runner
from cpsim.results.outputs import ResultFolder
from cpsim.results.result import Result
from cpsim.results.schema import NotRun, Run
from cpsim.results.summary import summarise
from cpsim.sweep import workers
from cpsim.sweep.inputs import Digests, Inputs, changes
from cpsim.sweep.jobs import Job
from cpsim.sweep.progress import Meter
from cpsim.sweep.store import Store, software_mark, source_mark
from cpsim.types import EngineName


@dataclass
class Sweep:
    jobs: Sequence[Job]
    engine: EngineName
    out: Path
    processes: int = 1
    scheduler: str | None = None
    _outcomes: dict[Experiment, Run | str] = field(default_factory=dict, init=False)
    _inputs: dict[Experiment, Digests] = field(default_factory=dict, init=False)
    _planned_notes: list[str] = field(default_factory=list, init=False)
    _remarks: list[str] = field(default_factory=list, init=False)
    _own_dilation: float | None = field(default=None, init=False)

    def run(self, folder: ResultFolder, fresh: bool = False) -> Result:
        """Writes a result even when interrupted. Cases that share a point measure it once."""
        asked = list(self._names())
        say = partial(click.echo, err=True)
        self._remarks = runner.announce(asked, self.engine, self._planned_notes, say)
        software = (source_mark if self.scheduler else software_mark)(self.engine)
        store = Store(self.out, self.engine, software)
        try:
            while dilation := self._measure(self._resume(store, fresh), store, asked):
                self._own_dilation = dilation
                self.jobs = [
                    replace(job, experiment=job.experiment.with_dilation(dilation))
                    for job in self.jobs
                ]
        finally:
            result = self._result()
            if self._outcomes:
                finished = len(self._outcomes) == len(self._names())
                folder.save(result, finished)
        return result

    def discard_points(self) -> None:
        Store(self.out, self.engine, software="").remove()

    def _resume(self, store: Store, fresh: bool) -> dict[Experiment, str]:
        """Takes up the saved runs, and returns the others with their names."""
        names, inputs = self._names(), Inputs(self.out)
        self._inputs = {experiment: inputs.of(experiment) for experiment in names}
        self._outcomes = {}
        for experiment in names:
            if fresh:
                store.forget(experiment)
            elif run := store.load(experiment, self._inputs[experiment]):
                self._outcomes[experiment] = run
        return {each: name for each, name in names.items() if each not in self._outcomes}

    def check(self) -> None:
        """Raises `InputError` if a point cannot run. Starts nothing."""
        names = self._names()
        if not names:
            name, obstacle = self.jobs[0].name, self.jobs[0].obstacle(self.engine)
            raise InputError(f"{name}: {obstacle}; use fewer servers or more storage")
        # Whoever makes a run plans it there, so only the notes are kept. A cluster checks its own.
        plan = plan_system if self.scheduler else engines.checked
        for experiment, name in names.items():
            try:
                self._planned_notes += plan(experiment, self.engine, measured=True).notes
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def _names(self) -> dict[Experiment, str]:
        names: dict[Experiment, str] = {}
        for job in self.jobs:
            if not job.obstacle(self.engine):
                names.setdefault(job.experiment, job.name)
        return names

    def _measure(
        self, pending: dict[Experiment, str], store: Store, asked: Sequence[Experiment]
    ) -> float | None:
        """Stops at a run that the host limited, and returns the dilation for starting again."""
        meter = Meter(len(pending), sum(map(self._work, pending)))
        with meter.bar:
            if self._outcomes:
                meter.say(
                    f"Resuming: {len(self._outcomes)} of {len(self._outcomes) + len(pending)} runs "
                    f"are already in {self.out}. --fresh measures them again."
                )
            if pending and (outdated := store.outdated()):
                meter.say(f"cpsim has changed since {outdated} saved runs; they are not used.")
            for name in sorted(store.changed_inputs):
                meter.say(f"{name} has changed since runs were saved; making them again.")
            with closing(self._start(list(pending), meter)) as outcomes:
                for experiment, outcome in outcomes:
                    if isinstance(outcome, str):
                        text = f"aborted: {outcome}"
                    else:
                        outcome = self._kept(experiment, outcome, store)
                        text = runner.rate_in_words(outcome)
                    self._outcomes[experiment] = outcome
                    meter.finish(self._work(experiment), f"{pending[experiment]}: {text}")
                    if not isinstance(outcome, str) and (
                        cure := runner.curing_dilation(asked, outcome)
                    ):
                        meter.say(runner.dilation_in_words(cure))
                        return cure
        return None

    def _kept(self, experiment: Experiment, run: Run, store: Store) -> Run:
        """A run whose files changed under it stays in the result, but is never used again."""
        inputs = self._inputs[experiment]
        if changed := changes(inputs, Inputs(self.out).of(experiment)):
            warnings = [*run.warnings, *(f"{name} changed during the sweep" for name in changed)]
            return run.model_copy(update={"warnings": warnings})
        store.save(experiment, run, inputs)
        return run

    def _start(self, pending: list[Experiment], meter: Meter) -> workers.Outcomes:
        if self.scheduler:
            return workers.on_cluster(
                {each: self._inputs[each] for each in pending},
                self.engine,
                self.out,
                self.scheduler,
                meter.say,
            )
        if (count := min(self.processes, len(pending))) > 1:
            return workers.in_processes(pending, self.engine, count)
        say = meter.say if self.engine == "live" else lambda text: None
        return workers.one_by_one(pending, self.engine, self.out / "logs", say)

    def _work(self, experiment: Experiment) -> float:
        """A rough cost. A live run's is mostly waiting; a modelled run's grows with its servers."""
        servers, seconds = len(experiment.userids), experiment.run.measure
        if self.engine == "model":
            return servers * seconds
        return 2 * seconds * experiment.run.dilation + servers + priming_requests(experiment) / 100

    def _result(self) -> Result:
        runs, aborted, skipped = [], [], []
        for job in self.jobs:
            outcome = self._outcomes.get(job.experiment, "the sweep was interrupted")
            if obstacle := job.obstacle(self.engine):
                skipped.append(NotRun(mode=job.mode, error=obstacle, sweep=job.place))
            elif isinstance(outcome, str):
                aborted.append(NotRun(mode=job.mode, error=outcome, sweep=job.place))
            else:
                runs.append(outcome.model_copy(update={"mode": job.mode, "sweep": job.place}))
        notes = runner.notes(runs, self._remarks, self._own_dilation)
        return Result(
            runs=runs, aborted=aborted, skipped=skipped, summary=summarise(runs), notes=notes
        )
