"""`cpsim doctor`."""

import json
from dataclasses import asdict

import click

from cpsim.build.doctor import examine

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(as_json: bool) -> None:
    """Say what is wrong with this machine, and how to fix it."""
    findings = list(examine())
    if as_json:
        click.echo(json.dumps({"findings": [asdict(finding) for finding in findings]}, indent=2))
    else:
        for finding in findings:
            level = click.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
            click.echo(f"{level} {finding.subject:11} {finding.detail}")
    if any(finding.level == "problem" for finding in findings):
        raise SystemExit(1)
