"""A lesson's text on 80 columns, and the student's answer."""

import re
import select
import sys
import textwrap
from collections.abc import Mapping, Sequence

import click
import rich.table

from cpbase.errors import InputError
from cpsim.lesson.figures import Table
from cpsim.results.table import plain_lines
from cpsim.results.terms import Term

WIDTH = 78
# A pipe that nobody writes to must not hold up the lesson.
PIPE_PATIENCE_S = 0.5


def heading(text: str) -> None:
    click.echo()
    click.secho(text, bold=True)


def paragraphs(*texts: str) -> None:
    for text in texts:
        click.echo("\n" + textwrap.fill(text, WIDTH, break_on_hyphens=False))


def terms(title: str, listed: Sequence[Term]) -> None:
    if listed:
        heading(title)
        table([[term.name, term.meaning] for term in listed])


def progress(text: str) -> None:
    click.echo(textwrap.fill(text, WIDTH, initial_indent="  ", subsequent_indent="    "), err=True)


def table(rows: Table) -> None:
    """A column of numbers is aligned on the right."""
    laid_out = rich.table.Table.grid(padding=(0, 0, 0, 2), collapse_padding=False, pad_edge=True)
    for column in zip(*rows, strict=True):
        is_numeric = all(re.fullmatch(r"[\d,.]+|none", cell) for cell in column[1:])
        laid_out.add_column(justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        laid_out.add_row(*row)
    click.echo("\n".join(["", *plain_lines(WIDTH, laid_out)]))


def command(label: str, words: Sequence[str]) -> None:
    """Continued over several lines as a shell would take it."""
    lines = ["  " + words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) + len("  \\") > WIDTH:
            lines.append("     ")
        lines[-1] += f" {word}"
    click.echo(f"\n  # {label}")
    click.echo(" \\\n".join(lines))


def parse_choice(text: str, choices: Mapping[str, str]) -> str:
    letter = text.strip().lower().rstrip(").")
    if letter not in choices:
        raise InputError(f"the answer {text.strip()!r} is not one of {', '.join(choices)}")
    return letter


def ask(choices: Mapping[str, str]) -> str | None:
    """None if the student passes, or nobody is there."""
    if not (sys.stdin and sys.stdin.isatty()):
        line = _piped_line()
        return parse_choice(line, choices) if line.strip() else None
    while True:
        click.echo(f"\nYour prediction ({', '.join(choices)}, or Enter to pass): ", nl=False)
        line = sys.stdin.buffer.readline().decode(errors="replace")
        try:
            return parse_choice(line, choices) if line.strip() else None
        except InputError:
            click.echo("That is not one of the letters.")


def _piped_line() -> str:
    if sys.stdin and select.select([sys.stdin], [], [], PIPE_PATIENCE_S)[0]:
        return sys.stdin.buffer.readline(WIDTH).decode("utf-8-sig", errors="replace")
    return ""
