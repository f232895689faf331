"""`cpsim check`."""

import json
from collections import Counter
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import click

from cpbase.errors import InputError, RunError, UntrustedError
from cpbase.files import refuse_foreign, write_whole
from cpsim.check import verdict
from cpsim.check.baseline import write_baseline
from cpsim.check.finding import Finding
from cpsim.check.junit import junit_xml
from cpsim.results.outputs import is_result, is_verdict
from cpsim.results.reading import read_result, result_file

MARKS = {"passed": "ok", "failed": "FAILED", "skipped": "skipped", "untrusted": "DOUBT"}


@click.command("check")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--baseline",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="An earlier result of the same experiment.",
)
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write JUnit XML. Default: DIR/junit.xml.",
)
@click.option("--update", is_flag=True, help="Do not compare: make DIR the new baseline.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(
    directory: Path, baseline: Path, junit: Path | None, update: bool, as_json: bool
) -> None:
    """Compare the result in DIR with a baseline.

    Modelled runs must be equal. Live runs must keep their ratios between modes, to within the
    noise that was measured. Exit status: 0 unchanged, 1 something moved, 2 not comparable,
    3 a run cannot be trusted.
    """
    if update:
        path = _update(directory, baseline)
        click.echo(json.dumps({"baseline": str(path)}) if as_json else f"The baseline is {path}")
        return
    result, reference = read_result(directory), read_result(baseline)
    compared = result_file(directory), result_file(baseline)
    if junit and junit.exists() and any(map(junit.samefile, compared)):
        raise InputError(f"--junit {junit} would replace a result; name another file")
    junit = junit or result_file(directory).with_name("junit.xml")
    refuse_foreign(junit, is_verdict)
    findings, notes = verdict.check(result, reference), verdict.notes(result, reference)
    counts = Counter(finding.outcome for finding in findings)
    if as_json:
        listed = [asdict(finding) for finding in findings]
        is_passed = not (counts["failed"] or counts["untrusted"])
        click.echo(json.dumps({"passed": is_passed, "findings": listed, "notes": notes}))
    else:
        _print(findings, notes, exact=reference.runs[0].engine == "model")
    write_whole(junit, junit_xml("check", findings, notes))
    if counts["failed"]:
        raise RunError(f"regression: {counts['failed']} of {len(findings)} comparisons failed")
    if counts["untrusted"]:
        raise UntrustedError("nothing moved, but the result cannot be trusted; measure it again")
    passed = f"No regression: {counts['passed']} comparisons passed, {counts['skipped']} skipped."
    click.echo(passed, err=as_json)


def _update(directory: Path, baseline: Path) -> Path:
    result = read_result(directory)
    path = baseline if baseline.is_file() else baseline / "result.json"
    if path.exists() and path.samefile(result_file(directory)):
        raise InputError("--update would replace the result itself; name another --baseline")
    refuse_foreign(path, is_result)
    write_baseline(result, path)
    return path


def _print(findings: list[Finding], notes: list[str], exact: bool) -> None:
    click.echo("Modelled runs, compared exactly." if exact else "Live runs, compared by ratios.")
    shown = [f for f in findings if f.outcome != "passed" or (f.detail and not exact)]
    subjects = list(dict.fromkeys(finding.subject for finding in shown))
    shown.sort(key=lambda finding: subjects.index(finding.subject))
    for subject, group in groupby(shown, key=lambda finding: finding.subject):
        click.echo(subject)
        for finding in group:
            mark = MARKS[finding.outcome]
            click.echo(f"  {mark:8}{finding.figure}: {finding.detail}")
    for note in notes:
        click.echo(f"Note: {note}.")
