"""A page that answers one question, with a few tables and charts."""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2

from cpsim.report.canvas import Chart


class Heading(NamedTuple):
    text: str


class Rows(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


# A string is a paragraph.
Block = str | Heading | Rows | Chart


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def brief(command: str, title: str, blocks: Sequence[Block]) -> str:
    return template("brief.html.jinja").render(command=command, title=title, blocks=blocks)
