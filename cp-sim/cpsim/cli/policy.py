"""`cpsim policy eval`."""

import json
from pathlib import Path

import click

from vmrm.mom.entity import Setting
from vmrm.mom.evaluator import evaluate
from vmrm.mom.outline import EFFECTIVE_CONTROLS
from vmrm.mom.reader import read_program
from vmrm.mom.sample_file import load_sample


@click.group("policy")
def command() -> None:
    """Try MOM policies without starting anything."""


@command.command("eval")
@click.argument("policies", nargs=-1, metavar="[POLICY]...", type=click.Path(path_type=Path))
@click.option(
    "--sample",
    required=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help='JSON: {"host": {FIELD: NUMBER}, "guests": [{"name": NAME, FIELD: NUMBER}]}',
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def evaluate_policy(policies: tuple[Path, ...], sample: Path, as_json: bool) -> None:
    """Show the controls that a policy would set, if the sample had held for a long time.

    Each POLICY is a file or a directory of them; they are joined in the order given. Without one,
    the shipped policy is used. Memory is in kB, and balloon_target is what the guest keeps.
    """
    program = read_program(policies)
    host, guests, warnings = load_sample(sample)
    for warning in warnings:
        click.echo(f"{sample}: {warning}", err=True)
    outcome = evaluate(program, host, guests)
    for message in outcome.messages:
        click.echo(f"debug: {message}", err=True)
    controlled = {name for name, controls in outcome.guests.items() if controls}
    verdicts = (
        f"{'a pass was left out' if name in controlled else 'not acted on'}: {reason}"
        for name, reason in outcome.withheld.items()
    )
    for verdict in dict.fromkeys(verdicts):
        click.echo(verdict, err=True)
    if as_json:
        by_guest = {name: _values(controls) for name, controls in outcome.guests.items()}
        click.echo(json.dumps({"host": _values(outcome.host), "guests": by_guest}, indent=2))
        return
    for name, controls in (("Host", outcome.host), *outcome.guests.items()):
        click.echo(name if controls else f"{name}: no change")
        for control, (value, place) in controls.items():
            effect = "" if control in EFFECTIVE_CONTROLS else ", no effect in cpsim"
            click.echo(f"  {json.dumps(control)[1:-1]} = {json.dumps(value)}  ({place}{effect})")


def _values(controls: dict[str, Setting]) -> dict[str, object]:
    return {name: setting.value for name, setting in controls.items()}
