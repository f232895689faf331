"""`cpsim ab`."""

import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

import click

from cpbase.errors import CpsimError, InputError, RunError, UndecidedError
from cpbase.units import parse_time
from cpsim.ab.contest import Contest
from cpsim.ab.sides import Side
from cpsim.cli.selection import engine_option, out_option, progress, set_option
from cpsim.results.outputs import AB, default_folder, own_folder
from cpsim.types import EngineName


def _threshold(text: str) -> float:
    if not (text.endswith("%") and 0 < (share := float(text[:-1]) / 100) < 1):
        raise ValueError("write a percentage below 100, such as 5%")
    return share


def _time(text: str) -> float:
    if (seconds := parse_time(text, "s")) <= 0:
        raise ValueError("write a time, such as 10min")
    return seconds


@click.command("ab")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--a",
    multiple=True,
    metavar="SETTING",
    help="For the reference: KEY=VALUE, or a product as in CPSIM_KERNEL=PATH. May be repeated.",
)
@click.option("--b", multiple=True, metavar="SETTING", help="Likewise, for the side on trial.")
@click.option(
    "--threshold",
    type=_threshold,
    default="10%",
    show_default=True,
    metavar="N%",
    help="The loss that must not pass.",
)
@click.option(
    "--time-limit",
    type=_time,
    metavar="TIME",
    help="Start no round that would end later. Default: 3min, or six rounds if that is more.",
)
@click.option("--in-turn", is_flag=True, help="Never run both sides at the same time.")
@engine_option(default="live")
@set_option(help="Replace a key of the file, for both sides. May be repeated.")
@out_option(help="Write ab.json, junit.xml, summary.md and report.html there, and keep the logs.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
def command(
    file: Path,
    a: tuple[str, ...],
    b: tuple[str, ...],
    threshold: float,
    time_limit: float | None,
    in_turn: bool,
    engine: EngineName,
    overrides: tuple[str, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """Measure FILE on two sides, in rounds, and say whether B is worse than A.

    The exit status suits `git bisect run`: 0 no worse, 1 worse, 2 bad input, 125 a side cannot
    boot or the rounds cannot decide.
    """
    folder = out or default_folder(file, ["ab", a, b, overrides, engine])
    has_begun = False
    # No accident may end with status 1 or 2, which would tell a bisection that the commit is bad.
    try:
        with ExitStack() as held:
            scratch = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="cpsim-ab-")))
            first = Side.read("A", a, file, overrides, engine, scratch)
            second = Side.read("B", b, file, overrides, engine, scratch)
            held.enter_context(own_folder(folder, AB))
            contest, has_begun = Contest(first, second, threshold, time_limit, not in_turn), True
            _hold(contest, folder, as_json)
    except Exception as error:
        if isinstance(error, InputError) and not has_begun:
            raise
        if not isinstance(error, CpsimError | OSError):
            traceback.print_exc()
        raise UndecidedError(str(error)) from None
    if contest.verdict == "worse":
        raise RunError("B is worse")
    if contest.verdict == "undecided":
        raise UndecidedError("there is no verdict")


def _hold(contest: Contest, folder: Path, as_json: bool) -> None:
    for name in AB:
        (folder / name).unlink(missing_ok=True)  # An earlier verdict must not pass for this one.
    contest.hold(folder / "logs", progress)

    from cpsim.ab import presenting  # Jinja would slow down --help and errors.

    click.echo(presenting.as_json(contest) if as_json else presenting.as_text(contest))
    presenting.write_files(contest, folder)
    progress(f"The report is {folder / 'report.html'}")
