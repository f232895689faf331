"""The cases file of a sweep: several grids of runs that share one result."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from cpbase.errors import InputError
from cpsim.config.document import Document
from cpsim.config.modes import parse_modes
from cpsim.config.values import Table


def _valid_modes(text: str) -> str:
    try:
        parse_modes(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text


class Case(Table):
    """One grid of runs. Its keys are spelled as the command's options are."""

    title: str = ""
    modes: Annotated[str, AfterValidator(_valid_modes)] | None = None
    vary: tuple[str, ...] = ()
    set: tuple[str, ...] = ()


class CasesFile(Table):
    cases: dict[str, Case] = Field(min_length=1)


def read_cases(path: Path) -> list[Case]:
    cases = Document.read(path).validate(CasesFile).cases
    return [case.model_copy(update={"title": case.title or name}) for name, case in cases.items()]
