"""The runs of one command, which result.json holds and the Python functions return."""

import json
from typing import Annotated

from pydantic import AfterValidator, Field

from cpbase.errors import RunError, UntrustedError
from cpsim.results import rows
from cpsim.results.schema import NotRun, Part, Run, Text
from cpsim.results.trust import with_doubts
from cpsim.types import Json

SCHEMA = 1


class Result(Part):
    runs: list[Annotated[Run, AfterValidator(with_doubts)]]
    aborted: list[NotRun] = Field(default=[])
    skipped: list[NotRun] = Field(default=[])
    notes: list[Text] = Field(default=[])
    summary: list[Json] = Field(default=[], repr=False)

    @property
    def trusted(self) -> bool:
        return not self.aborted and all(run.trusted for run in self.runs)

    def run_rows(self) -> list[Json]:
        """A row for each run, as `pandas.DataFrame` takes them."""
        return [*map(rows.of_run, self.runs)]

    def group_rows(self) -> list[Json]:
        """A row for each group of each run."""
        return [row for run in self.runs for row in rows.of_groups(run)]

    def series_rows(self) -> list[Json]:
        """A row for about each second of each run."""
        return [row for run in self.runs for row in rows.of_series(run)]

    def to_json(self) -> str:
        return json.dumps({"schema": SCHEMA} | self.as_json(), indent=1, allow_nan=False)


def require_trusted(*labelled: tuple[str, Result], advice: str = "") -> None:
    """Gives a command its exit status. Each result comes with the words before its lines."""
    failures, doubts = [], []
    for label, result in labelled:
        for run in result.runs:
            failures += [f"{label}{run.name}: {problem}" for problem in run.problems]
            doubts += [f"{label}{run.name}: {doubt}" for doubt in run.doubts]
        failures += [f"{label}{lost.name}: {lost.error}" for lost in result.aborted]
    if failures:
        raise RunError("\n  ".join([f"not every run succeeded{advice}:", *failures]))
    if doubts:
        raise UntrustedError("\n  ".join([f"these figures cannot be trusted{advice}:", *doubts]))
