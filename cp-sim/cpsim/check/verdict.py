"""All the findings about a result."""

from collections.abc import Iterator

from cpbase.errors import InputError
from cpsim.check.baseline import require_sound
from cpsim.check.exact import compare_exactly
from cpsim.check.finding import Finding
from cpsim.check.matching import common_engine, pair_runs
from cpsim.check.ratios import compare_ratios
from cpsim.results.points import distinct
from cpsim.results.result import Result


def check(result: Result, baseline: Result) -> list[Finding]:
    """Raises `InputError` if the two cannot be compared."""
    require_sound(baseline)
    engine = common_engine(result, baseline)
    pairs = pair_runs(result, baseline)
    findings = list(_completion(result))
    if engine == "model":
        return findings + [finding for pair in pairs for finding in compare_exactly(pair)]
    if len({run.config.run.mode for run in baseline.runs}) < 2:
        raise InputError(
            "live runs are checked by ratios between modes, and the baseline has only "
            f"{baseline.runs[0].mode}; measure both with `cpsim compare` and two or more modes"
        )
    return findings + list(compare_ratios(pairs))


def notes(result: Result, baseline: Result) -> list[str]:
    """What may explain a failure: other software, a deliberate defect, a disturbed host."""
    before = baseline.runs[0].versions
    found = [*result.notes]
    for run in baseline.runs:
        found += [f"the baseline's {run.mode} is untrusted: {text}" for text in run.doubts]
    for run in result.runs:
        found += [
            f"{name} is {version}, and {before[name]} in the baseline"
            for name, version in run.versions.items()
            if before.get(name, version) != version
        ]
        if run.config.system.inject != "none":
            found.append(f"CP had the deliberate defect {run.config.system.inject}")
        found += [f"{run.name}: {text}" for text in run.warnings]
    return list(dict.fromkeys(found))


def _completion(result: Result) -> Iterator[Finding]:
    for run in distinct(result.runs):
        subject = run.sweep.name_of(run.mode, with_repeat=True)
        if problems := run.problems or ([f"{run.bad_bodies} bad bodies"] if run.bad_bodies else []):
            yield Finding(subject, "run", "failed", "; ".join(problems))
        elif run.doubts:
            yield Finding(subject, "run", "untrusted", f"untrusted: {'; '.join(run.doubts)}")
        else:
            yield Finding(subject, "run", "passed", "")
    for lost in result.aborted:
        yield Finding(
            lost.sweep.name_of(lost.mode, with_repeat=True),
            "run",
            "failed",
            f"aborted: {lost.error}",
        )
