"""The kinds of value that keys of the TOML files take.

Models hold bytes and seconds. Code may pass those as plain numbers; a person must name the unit.
"""

from collections.abc import Callable
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
)

from cpbase.errors import InputError
from cpbase.units import PAGE_BYTES, format_size, parse_size, parse_time
from cpsim.config.modes import Mode


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def with_defaults(self, **values: object) -> Self:
        """Replaces only keys that the user left out, and they still count as left out."""
        left_out = {key: values[key] for key in values.keys() - self.model_fields_set}
        changed = self.model_copy(update=left_out)
        changed.model_fields_set.difference_update(left_out)
        return changed


def _with_unit(parse: Callable[[str], float]) -> BeforeValidator:
    def validate(value: object, info: ValidationInfo) -> object:
        from_a_file = info.context is not None
        return parse(str(value)) if from_a_file or isinstance(value, str) else value

    return BeforeValidator(validate)


def size_between(least: str, most: str, granule: int = PAGE_BYTES) -> AfterValidator:
    """Checks a size's range, and rounds it down to a multiple of `granule`."""

    def validate(size: int) -> int:
        if size < parse_size(least):
            raise ValueError(f"{format_size(size)} is too small; use at least {least}")
        if size > parse_size(most):
            raise ValueError(f"{format_size(size)} is too large; use at most {most}")
        return size - size % granule

    return AfterValidator(validate)


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number; write a whole number")
    return value


def _share(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a share; write one such as 0.25 or 25%")
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a share; write one such as 0.25 or 25%") from None


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _mode(value: object) -> Mode:
    try:
        return Mode.parse(str(value))
    except InputError as error:
        raise ValueError(str(error)) from None


ANY_CASE = BeforeValidator(_lower_case)

# Marks the keys that `run.dilation` multiplies.
STRETCHES = object()
# And those that it divides.
SLOWS = object()

Size = Annotated[int, _with_unit(parse_size)]
Time = Annotated[float, _with_unit(parse_time), Field(ge=0), STRETCHES]
LongTime = Annotated[
    float, _with_unit(lambda text: parse_time(text, "s")), Field(le=7 * 86400), STRETCHES
]
"""A time of a scale at which a bare number can only mean seconds."""
Count = Annotated[int, BeforeValidator(_not_a_switch)]
Factor = Annotated[float, BeforeValidator(_not_a_switch)]
Portion = Annotated[float, Field(ge=0), BeforeValidator(_share)]
"""A share that may exceed the whole."""
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
ModeName = Annotated[Mode, PlainValidator(_mode), PlainSerializer(str, return_type=str)]
