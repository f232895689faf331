"""`cpsim lesson`."""

import click

from cpsim.cli.selection import engine_option, set_option
from cpsim.lesson import find_lesson
from cpsim.lesson.teaching import list_lessons, teach
from cpsim.types import EngineName


@click.command("lesson")
@click.argument("name", metavar="[LESSON]", required=False)
@engine_option(default="model")
@click.option("--answer", metavar="LETTER", help="Predict this, and do not ask.")
@set_option(help="Change the experiment, as in system.storage=1G. May be repeated.")
def command(
    name: str | None, engine: EngineName, answer: str | None, overrides: tuple[str, ...]
) -> None:
    """List the lessons, or run one: predict, measure, explain.

    LESSON is a name or a number from the list, or a lesson's file. Without a terminal, the
    prediction is the first line of standard input, if there is one.
    """
    if name is None:
        list_lessons()
    else:
        teach(find_lesson(name), engine, overrides, answer)
