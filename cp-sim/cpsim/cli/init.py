"""`cpsim init`."""

import shlex
from pathlib import Path

import click

from cpbase.errors import InputError
from cpsim.project import EXAMPLES


@click.command("init")
@click.argument(
    "directory", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path)
)
def command(directory: Path) -> None:
    """Copy the example configurations to DIR/configs, to edit. No file is ever replaced."""
    destination, copied = directory / EXAMPLES.name, 0
    for example in sorted(path for path in EXAMPLES.rglob("*") if path.is_file()):
        copy = destination / example.relative_to(EXAMPLES)
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                with copy.open("xb") as file:
                    file.write(example.read_bytes())
                copied += 1
            elif copy.read_bytes() != example.read_bytes():
                click.echo(f"Kept your {copy}, which differs from the example")
        except OSError as error:
            raise InputError(f"cannot write {copy}: {error.strerror}") from error
    click.echo(f"Copied {copied} files to {destination}")
    click.echo(f"Try: cpsim compare {shlex.quote(str(destination / 'demo.toml'))}")
