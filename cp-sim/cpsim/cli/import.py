"""`cpsim import`."""

import shlex
from pathlib import Path

import click

from cpbase.errors import InputError
from cpbase.files import has_contents, write_whole
from cpbase.words import printable
from cpsim.transcripts.experiment import as_experiment
from cpsim.transcripts.reading import read_pastes


@click.command("import")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.toml",
    help="The experiment to write.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
def command(files: tuple[Path, ...], out: Path, force: bool) -> None:
    """Make an experiment from a real system's CP output, hyptop, and guests' /proc/meminfo or free.

    It needs real storage and at least one Linux guest, and names what else is missing.
    """
    if has_contents(out) and any(path.exists() and out.samefile(path) for path in files):
        raise InputError(f"--out {out} is one of the pastes; name another file")
    if has_contents(out) and not force:
        raise InputError(f"{out} exists; name another file, or replace it with --force")
    imported = as_experiment(read_pastes(files))
    write_whole(out, imported.text)
    groups = ", ".join(f"{name} ({count})" for name, count in imported.counts.items())
    lines = [f"Wrote {out}, with these groups: {groups}."]
    lines += [f"Missing: {each}." for each in imported.missing]
    lines += [f"Note: {each}." for each in imported.remarks]
    lines.append(
        f"Try: cpsim capacity {shlex.quote(str(out))} --grow {next(iter(imported.counts))}"
    )
    click.echo("\n".join(map(printable, lines)))
