"""The exit status of a command that measured."""

from collections.abc import Iterable

from cpsim.analysis.schema import Result, describe
from cpsim.errors import RunError, UntrustedError


def require_trusted(results: Iterable[tuple[str, Result]], advice: str = "") -> None:
    """Each result comes with the words that go before its lines."""
    failures, doubts = [], []
    for prefix, result in results:
        for run in result.runs:
            name = prefix + describe(run.mode, run.sweep)
            failures += [f"{name}: {problem}" for problem in run.problems]
            doubts += [f"{name}: {doubt}" for doubt in run.doubts]
        for lost in result.aborted:
            failures.append(f"{prefix}{describe(lost.mode, lost.sweep)}: {lost.error}")
    if failures:
        raise RunError("\n  ".join([f"not every run succeeded{advice}:", *failures]))
    if doubts:
        raise UntrustedError("\n  ".join([f"these figures cannot be trusted{advice}:", *doubts]))
