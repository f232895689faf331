"""cpsim from Python: `cpsim.run` and `cpsim.compare`. The commands of those names call this too."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import copy_context
from pathlib import Path

from cpbase.errors import InputError, RunError, UntrustedError
from cpsim.build.job import BUILD_PROGRESS
from cpsim.config.experiment import Experiment
from cpsim.config.loading import in_each_mode, in_one_mode
from cpsim.experiment.runner import run_all
from cpsim.project import IS_S390X
from cpsim.results.outputs import check_folder, report_files
from cpsim.results.reading import read_result
from cpsim.results.result import Result, require_trusted
from cpsim.types import ENGINE_NAMES, EngineName, Progress

USUAL_MODES = "none,cmm1,cmma,both"
Location = str | os.PathLike[str]


def run(
    path: Location,
    mode: str | None = None,
    engine: EngineName = "live",
    set: Mapping[str, object] | None = None,
    *,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Result:
    """Measures an experiment, a system file or a user directory in one mode.

    `set` replaces keys, as in `{"system.storage": "512M"}`. With `out` the result and the logs are
    kept in that folder. `progress=print` shows what is going on.

    Raises `cpsim.InputError` for bad input, and `cpsim.RunError` if a run fails. A run that cannot
    be trusted is returned, with `trusted` false.
    """
    experiment = in_one_mode(Path(path), None if mode is None else str(mode), _overrides(set))
    return _quietly(run_all, [experiment], engine, out, progress)


def compare(
    path: Location,
    modes: str | Iterable[str] = USUAL_MODES,
    engine: EngineName = "live",
    set: Mapping[str, object] | None = None,
    *,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Result:
    """Like `run`, with a run for each mode. With `out` it also writes a report."""
    names = modes if isinstance(modes, str) else ",".join(map(str, modes))
    experiments = in_each_mode(Path(path), names, _overrides(set))
    return _quietly(run_and_report, experiments, engine, out, progress)


def read(path: Location) -> Result:
    """The result that a command or a function has kept in this folder or file."""
    return read_result(Path(path))


def run_and_report(
    experiments: Sequence[Experiment],
    engine: EngineName,
    out: Path | None,
    progress: Progress,
    show: Callable[[Result], object] = lambda result: None,
) -> Result:
    if IS_S390X:
        progress("Charts cannot be drawn on s390x. For a report, run `cpsim report` on a PC.")
    if out is None or IS_S390X:
        return run_all(experiments, engine, out, progress, show)

    def report(result: Result) -> None:
        from cpsim.report.page import write_report  # Jinja would slow down --help and errors.

        progress(f"The report is {write_report(result, out)}")

    check_folder(out, report_files(cases=1))
    return run_all(experiments, engine, out, progress, show, then=report)


def _overrides(keys: Mapping[str, object] | None) -> list[str]:
    """JSON's values are TOML's too."""
    if not isinstance(keys, Mapping | None):
        raise InputError('`set` takes a dictionary, as in {"servers.count": 4}')
    values = (keys or {}).items()
    return [f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in values]


def _quietly(
    measure: Callable[[Sequence[Experiment], EngineName, Path | None, Progress], Result],
    experiments: Sequence[Experiment],
    engine: EngineName,
    out: Location | None,
    progress: Progress | None,
) -> Result:
    if engine not in ENGINE_NAMES:
        raise InputError(
            f"there is no engine {engine!r}; use {' or '.join(map(repr, ENGINE_NAMES))}"
        )
    context, progress = copy_context(), progress or (lambda text: None)
    context.run(BUILD_PROGRESS.set, progress)
    result = context.run(measure, experiments, engine, None if out is None else Path(out), progress)
    try:
        require_trusted(("", result))
    except UntrustedError:
        pass
    except RunError as error:
        error.result = result
        raise
    return result
