"""Modelled runs repeat bit for bit, so any difference counts."""

import json
from collections.abc import Iterator
from typing import Any

from cpbase.files import digest_of
from cpbase.words import printable
from cpsim.check.finding import Finding, change
from cpsim.check.matching import Pair
from cpsim.results.schema import Run

LONG_LISTS = ("guests", "series", "vmrm_decisions")
# Only for looking at, so a baseline leaves it out.
REPLAY = "page_maps"
# These say what ran, and not what was measured.
NOT_MEASURED = {"mode", "config", "versions", "sweep", "digests", REPLAY}
_ABSENT = "absent"


def compare_exactly(pair: Pair) -> Iterator[Finding]:
    before = _measurements(pair.before[0])
    for run in pair.after:
        subject = run.sweep.name_of(run.mode, with_repeat=True)
        after = _measurements(run)
        # A field that is newer than the baseline has nothing to differ from.
        for name in before:
            old, new = before[name], after.get(name, _ABSENT)
            outcome = _describe(name, old, new)
            yield Finding(subject, printable(name), "passed" if old == new else "failed", outcome)


def digests(run: Run) -> dict[str, str]:
    """A short stand-in for each long list, so that a baseline is small and still exact."""
    fields = run.as_json()
    for guest in fields.get("guests", ()):
        guest.pop("hints", None)  # Stored baselines lack it, and the counts of steals imply it.
    return run.digests | {name: _digest(fields[name]) for name in LONG_LISTS if name in fields}


def _digest(value: object) -> str:
    # Some tools rewrite 1.0 as 1, which changes no measurement.
    return digest_of(json.loads(json.dumps(value), parse_int=float))


def _measurements(run: Run) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in (run.as_json() | digests(run)).items():
        if name in NOT_MEASURED:
            continue
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def _describe(name: str, old: Any, new: Any) -> str:
    if old == new:
        return "unchanged"
    if name in LONG_LISTS:
        return "its entries changed"
    if {type(old), type(new)} <= {int, float} and max(abs(old), abs(new)) < 1e18:
        return f"{old:,} -> {new:,}{change(old, new)}"
    return printable(f"{old!s:.200} -> {new!s:.200}")
