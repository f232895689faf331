"""A result as text: a column for each run, a row for each figure."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Column, Table

from cpbase.units import format_size
from cpbase.words import printable
from cpsim.config.prose import describe_servers, is_plain_apache
from cpsim.results import figures
from cpsim.results.conclusion import conclusion
from cpsim.results.figures import EQUIVALENT_RATE, RATE, Figure
from cpsim.results.points import Point
from cpsim.results.result import Result
from cpsim.results.schema import Run

WIDTH = 80
RUNS_PER_TABLE = 4
# A row of a Markdown table cannot be folded.
_UNLIMITED_WIDTH = 1 << 30
# An underscore inside a word is no markup. GitHub makes a link of anything like an address.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def render(result: Result) -> str:
    """The runs must differ only in their mode."""
    runs, first = result.runs, result.runs[0]
    starts = range(0, len(runs), RUNS_PER_TABLE)
    tables = (_table(runs[start : start + RUNS_PER_TABLE], _rate_rows(runs)) for start in starts)
    texts = [_provenance(first), *_dilation(first), *remarks(result)]
    if verdict := conclusion(
        [Point((run,)) for run in runs], [each.mode for each in result.aborted]
    ):
        texts += ["", f"Conclusion: {verdict}"]
    lines = plain_lines(WIDTH, *tables)
    return "\n".join([_filled(_heading(first)), *lines, *map(_filled, texts)])


def remarks(result: Result) -> Iterator[str]:
    yield from (f"Note: {note}." for note in result.notes)
    for run in result.runs:
        yield from (f"* Failed, {run.name}: {text}." for text in run.problems[:1])
        yield from (f"* Untrusted, {run.name}: {text}." for text in run.doubts)
        yield from (f"Note, {run.name}: {text}." for text in run.warnings if text not in run.doubts)


def grid(headings: Sequence[str], rows: Iterable[Sequence[str]] = (), names: int = 1) -> Table:
    """The first columns hold `names`, and the others numbers."""
    columns = (
        Column(heading, justify="left" if number < names else "right", overflow="fold")
        for number, heading in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*row)
    return table


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> str:
    table = grid([*map(escaped, headings)], ([*map(escaped, row)] for row in rows), names)
    table.box, table.pad_edge, table.show_edge = box.MARKDOWN, True, True
    head, rule, *body = filter(None, plain_lines(_UNLIMITED_WIDTH, table))
    left = "|".join(rule.split("|")[: names + 1])
    return "\n".join([head, left + rule.removeprefix(left).replace("-|", ":|"), *body])


def escaped(text: str) -> str:
    """Markdown shows it as it is, anywhere but at the start of a line."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def plain_lines(width: int, *parts: str | Table) -> list[str]:
    """With no colour, and with nothing in the text taken for markup."""
    console = Console(
        width=width,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None,
        force_jupyter=False,
    )
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return [line.rstrip() for line in captured.get().splitlines()]


def _filled(text: str) -> str:
    return textwrap.fill(text, WIDTH)


def _rate_rows(runs: Sequence[Run]) -> list[Figure]:
    rows = [RATE]
    if (dilation := runs[0].dilation) != 1:
        rows = [
            replace(RATE, label=f"Transactions/s, dilated {dilation:g}x"),
            replace(EQUIVALENT_RATE, label="Equivalent transactions/s"),
        ]
    base = next((run for run in runs if run.mode == "none"), runs[0])
    if len(runs) > 1 and base.tx_per_s:
        rows.append(
            Figure("", f"  times {base.mode}", "", lambda r: r.tx_per_s / base.tx_per_s, ".2f")
        )
    return rows


def _table(runs: Sequence[Run], rate_rows: list[Figure]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for run in runs:
        heading = run.mode + "*" * (not run.trusted)
        table.add_column(heading, justify="right", min_width=7, overflow="fold")
    found = [each for each in figures.found_in(runs) if figures.describes(each, runs[0])]
    service, memory, host = (
        [each for each in found if each.section == name] for name in ("service", "memory", "host")
    )
    groups = (figures.of_each_group(group.name) for group in runs[0].groups)
    for section in (rate_rows + service, *groups, memory, host):
        for figure in section:
            table.add_row(figures.label_of(figure), *map(figure.text, runs))
        table.add_section()
    return table


def _heading(run: Run) -> str:
    experiment = run.config
    system, servers, workload = experiment.system, experiment.servers, experiment.workload
    storage, xstor = format_size(system.storage), format_size(system.xstor)
    measured = f"{experiment.run.measure:g} s measured."
    if not is_plain_apache(experiment):
        servers_text = describe_servers(experiment)
        return f"{servers_text} CP has {storage} of storage and {xstor} of xstor; {measured}"
    return (
        f"{servers.count} Apache servers of {format_size(servers.storage)} in {storage} of storage "
        f"({servers.count * servers.storage / system.storage:.1f} to 1) and {xstor} of xstor, "
        f"serving {workload.files} files of {format_size(workload.file_size)}; {measured}"
    )


def _dilation(run: Run) -> Iterator[str]:
    if (dilation := run.dilation) != 1:
        yield (
            f"Time was dilated {dilation:g} times: think time, disk time and VMRM's interval were "
            f"that much longer, and measuring took {run.seconds:.0f} s. The equivalent rate is "
            f"that of an undilated run on processors {dilation:g} times as fast. All other rates "
            "and times are by the clock."
        )


def _provenance(run: Run) -> str:
    source = f"Figures are from the {run.engine} engine"
    if run.accelerator == "kvm":
        source += " under KVM"
    if run.host and run.host.emulated:
        source += " on an emulated host"
    if not ((devices := run.device_model) and devices.delay):
        return f"{source}, with disks at the host's speed."
    overlap = f" of {devices.overlap} I/Os at a time" * (devices.overlap > 1)
    return (
        f"{source}. Disk service time is modelled: {devices.paging_volumes} paging and "
        f"{devices.user_volumes} user volumes{overlap}, {devices.io_ms:g} ms an I/O plus "
        f"{devices.page_ms:g} ms a page, paging blocks of {devices.block_pages} pages. "
        "Priming ran without that delay."
    )
