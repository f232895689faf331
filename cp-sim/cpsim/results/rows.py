"""A run as flat rows, for CSV files and for pandas."""

from collections.abc import Iterator

from cpsim.results.figures import CATALOGUE, PROVENANCE, of_each_group
from cpsim.results.schema import Run, by_dotted_key
from cpsim.types import Json


def labels(run: Run) -> Json:
    place, dilation = run.sweep, run.config.run.dilation
    return {
        "case": place.case,
        "mode": run.mode,
        "source": PROVENANCE[run.engine],
        "servers": run.servers,
        **({"dilation": dilation} if dilation != 1 else {}),
        **place.varied,
        "repeat": place.repeat,
    }


def trust(*runs: Run) -> Json:
    doubts = dict.fromkeys(text for run in runs for text in run.doubts)
    return {"trusted": all(run.trusted for run in runs), "doubts": "; ".join(doubts)}


def of_run(run: Run) -> Json:
    figures = [*CATALOGUE, *(each for group in run.groups for each in of_each_group(group.name))]
    given = {name: value for name, value in run if name in run.model_fields_set}
    return {
        **labels(run),
        "engine": run.engine,
        "seed": run.config.run.seed,
        **{name: value for name, value in given.items() if isinstance(value, int | float)},
        **{figure.key: figure.of(run) for figure in figures},
        "problems": "; ".join(run.problems),
        "warnings": "; ".join(run.warnings),
        **trust(run),
    }


def of_groups(run: Run) -> Iterator[Json]:
    for group in run.groups:
        own = dict(by_dotted_key(group.as_json()))
        named = {"group": own.pop("name"), "group_mode": own.pop("mode", run.mode)}
        yield labels(run) | named | own | {"userids": " ".join(group.userids)} | trust(run)


def of_series(run: Run) -> Iterator[Json]:
    own = labels(run)
    return (own | dict(by_dotted_key(t.as_json())) | {"trusted": run.trusted} for t in run.series)
