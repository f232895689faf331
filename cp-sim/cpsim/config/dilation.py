"""Time dilation: every time in an experiment is stretched, so that the host seems faster."""

from collections.abc import Iterator
from typing import Any, get_args

from cpsim.config.experiment import Experiment
from cpsim.config.management import USUAL_SLEEP_S
from cpsim.config.values import SLOWS, STRETCHES, Table


def dilated(experiment: Experiment) -> Experiment:
    """The experiment with its times as the clock will show them. Apply it only once."""
    if experiment.ksm.fixed and experiment.ksm.sleep is None:  # Its default is a time too.
        ksm = experiment.ksm.model_copy(update={"sleep": USUAL_SLEEP_S})
        experiment = experiment.model_copy(update={"ksm": ksm})
    stretched: Experiment = _stretched(experiment, experiment.run.dilation, is_time=False)
    return stretched


def _stretched(value: Any, factor: float, is_time: bool) -> Any:
    if isinstance(value, Table):
        changes = {}
        for key, field in type(value).model_fields.items():
            marks = [*field.metadata, *_parts(field.annotation)]
            before = getattr(value, key)
            after = _stretched(before, factor, any(mark is STRETCHES for mark in marks))
            if any(mark is SLOWS for mark in marks):
                after = before / factor
            if after != before:  # An update would make a key that was left out count as set.
                changes[key] = after
        return value.model_copy(update=changes)
    if isinstance(value, dict):
        return {key: _stretched(each, factor, is_time) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_stretched(each, factor, is_time) for each in value)
    return value * factor if is_time and isinstance(value, int | float) else value


def _parts(annotation: object) -> Iterator[object]:
    for part in get_args(annotation):
        yield part
        yield from _parts(part)
