"""A result as text: a column for each run, a row for each figure."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from cpsim.config.experiment import Experiment
from cpsim.config.prose import describe_servers, is_plain_apache
from cpsim.config.units import format_size
from cpsim.types import Json
from vmrm.sample import PAGES_PER_MIB

WIDTH = 80
RUNS_PER_TABLE = 4

Figure = Callable[[Json], float | None]
Row = tuple[str, str, Figure]


def _field(name: str) -> Figure:
    return lambda run: run[name]


def _inside(group: str, name: str) -> Figure:
    return lambda run: run[group][name] if run.get(group) else None


def _per_second(*names: str) -> Figure:
    return lambda run: sum(run[name] for name in names) / run["seconds"]


def _scaled(figure: Figure, divisor: Figure) -> Figure:
    def scaled(run: Json) -> float | None:
        value, by = figure(run), divisor(run)
        return None if value is None or not by else value / by

    return scaled


def _mib(pages: Figure) -> Figure:
    return _scaled(pages, lambda _: PAGES_PER_MIB)


# The style of a time, which must not look like zero.
SMALL = "small"
LATENCY: list[Row] = [
    ("Latency p50, ms", SMALL, _inside("latency_ms", "p50")),
    ("Latency p99, ms", SMALL, _inside("latency_ms", "p99")),
]
SERVICE: list[Row] = [
    ("Errors", ",", _field("errors")),
    ("Bad bodies", ",", _field("bad_bodies")),
]
MEMORY: list[Row] = [
    ("Stolen unused, pages/s", ",.0f", _per_second("stolen_unused")),
    ("Stolen volatile, pages/s", ",.0f", _per_second("stolen_volatile")),
    ("Stolen stable, pages/s", ",.0f", _per_second("stolen_stable")),
    ("Xstor in + out, pages/s", ",.0f", _per_second("xstor_in", "xstor_out")),
    ("DASD in + out, pages/s", ",.0f", _per_second("dasd_in", "dasd_out")),
    ("Paging volumes busy", ".0%", _field("paging_busy")),
    ("Paging space used, MiB", ",.0f", _field("paging_used_mib")),
    ("Minidisk cache hits", ".0%", _field("mdc_hit_ratio")),
    ("Guests' memory, mean MiB", ",.0f", _field("guest_memory_mib")),
    ("Smallest guest, MiB", ",.0f", _field("min_guest_mib")),
]
# These appear only if some run has them.
WORK: list[Row] = [
    ("Worked through, MiB/s", ",.1f", _field("mib_per_s")),
    ("First touch, ms/MiB", ",.1f", _inside("touch_ms_per_mib", "first")),
    ("Touch again, ms/MiB", ",.1f", _inside("touch_ms_per_mib", "again")),
    ("Guest swap in + out, pages/s", ",.0f", _per_second("guest_swap_in", "guest_swap_out")),
]
MECHANISMS: list[Row] = [
    ("Put into balloons, MiB", ",.0f", _mib(_inside("whole_run", "ballooned_pages"))),
    ("Freed by balloons, MiB", ",.0f", _mib(_inside("whole_run", "balloon_frames_freed"))),
    ("Reported free, MiB", ",.0f", _mib(_inside("whole_run", "reported_pages"))),
    ("Freed by reporting, MiB", ",.0f", _mib(_inside("whole_run", "reported_frames_freed"))),
    ("Saved by merging, MiB", ",.0f", _mib(_inside("ksm", "pages_sharing"))),
    ("Copied on write, pages/s", ",.0f", _per_second("cow_breaks")),
    ("Guest refaults, pages/s", ",.0f", _scaled(_field("guest_refaults"), _field("seconds"))),
]
HOST: list[Row] = [
    ("CPU per transaction, ms", ",.1f", _field("cpu_ms_per_tx")),
    ("Host CPU busy", ".0%", _inside("host", "cpu_busy")),
    ("Host memory, MiB", ",.0f", _inside("host", "memory_mib")),
]


def render(runs: Sequence[Json], notes: Sequence[str] = ()) -> str:
    """The runs must differ only in their mode."""
    firsts = range(0, len(runs), RUNS_PER_TABLE)
    tables = (_table(runs[first : first + RUNS_PER_TABLE], _rate_rows(runs)) for first in firsts)
    remarks = [f"Note: {note}." for note in notes]
    for run in runs:
        for text in run["warnings"]:
            remarks.append(
                f"{'* Untrusted' if text in run['doubts'] else 'Note'}, {run['mode']}: {text}."
            )
        remarks += [f"* Failed, {run['mode']}: {text}." for text in run["problems"][:1]]
    lines = [
        textwrap.fill(_heading(runs[0]), WIDTH),
        *plain_lines(WIDTH, *tables),
        *(
            textwrap.fill(text, WIDTH)
            for text in [_provenance(runs[0]), *_dilation(runs[0]), *remarks]
        ),
    ]
    return "\n".join(lines)


def plain_lines(width: int, *parts: str | Table) -> list[str]:
    """With no colour, and with nothing in the text taken for markup."""
    console = Console(width=width, markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return [line.rstrip() for line in captured.get().splitlines()]


def _rate_rows(runs: Sequence[Json]) -> list[Row]:
    rows: list[Row] = [("Transactions/s", ",.1f", _field("tx_per_s"))]
    if (dilation := runs[0].get("dilation", 1)) != 1:
        rows = [
            (f"Transactions/s, dilated {dilation:g}x", ",.1f", _field("tx_per_s")),
            ("Equivalent transactions/s", ",.1f", _field("equivalent_tx_per_s")),
        ]
    baseline = next((run for run in runs if run["mode"] == "none"), runs[0])
    if len(runs) > 1 and baseline["tx_per_s"]:
        label = f"  times {baseline['mode']}"
        rows.append((label, ".2f", lambda run: run["tx_per_s"] / baseline["tx_per_s"]))
    return rows


def _group_rows(first: Json) -> Iterator[list[Row]]:
    def of_group(number: int, figure: Figure) -> Figure:
        return lambda run: figure(run["groups"][number])

    for number, group in enumerate(first["groups"]):
        yield [
            (f"{group['name']}: transactions/s", ",.1f", of_group(number, _field("tx_per_s"))),
            *((f"  {name.lower()}", style, of_group(number, of)) for name, style, of in LATENCY),
            ("  errors", ",", of_group(number, _field("errors"))),
            ("  resident, mean MiB", ",.0f", of_group(number, _field("resident_mib"))),
        ]


def _table(runs: Sequence[Json], rate_rows: list[Row]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for run in runs:
        table.add_column(
            run["mode"] + "*" * (not run["trusted"]), justify="right", min_width=7, overflow="fold"
        )
    work, mechanisms = (
        [row for row in rows if any(row[2](run) for run in runs)] for rows in (WORK, MECHANISMS)
    )
    # A percentile of unlike groups together describes none of them.
    service = SERVICE if len(runs[0]["groups"]) > 1 else LATENCY + SERVICE
    for section in (rate_rows + service + work, *_group_rows(runs[0]), MEMORY + mechanisms, HOST):
        for label, style, figure in section:
            values = (figure(run) for run in runs)
            table.add_row(label, *(_cell(value, style) for value in values))
        table.add_section()
    return table


def _cell(value: float | None, style: str) -> str:
    if value is None:
        return "-"
    return format(value, (",.0f" if value >= 1 else ".2g") if style == SMALL else style)


def _heading(run: Json) -> str:
    if not is_plain_apache(experiment := Experiment.model_validate(run["config"])):
        return (
            f"{describe_servers(experiment)} CP has {format_size(experiment.system.storage)} of "
            f"storage and {format_size(experiment.system.xstor)} of xstor; "
            f"{experiment.run.measure:g} s measured."
        )
    system, servers, workload = (run["config"][name] for name in ("system", "servers", "workload"))
    return (
        f"{servers['count']} Apache servers of {format_size(servers['storage'])} in "
        f"{format_size(system['storage'])} of storage "
        f"({servers['count'] * servers['storage'] / system['storage']:.1f} to 1) and "
        f"{format_size(system['xstor'])} of xstor, serving {workload['files']} files of "
        f"{format_size(workload['file_size'])}; {run['config']['run']['measure']:g} s measured."
    )


def _dilation(run: Json) -> Iterator[str]:
    if (dilation := run.get("dilation", 1)) != 1:
        yield (
            f"Time was dilated {dilation:g} times: think time, disk time and VMRM's interval were "
            f"that much longer, and measuring took {run['seconds']:.0f} s. The equivalent rate is "
            f"that of an undilated run on processors {dilation:g} times as fast. All other rates "
            "and times are by the clock."
        )


def _provenance(run: Json) -> str:
    devices = run["device_model"]
    source = f"Figures are from the {run['engine']} engine"
    if not devices["delay"]:
        return f"{source}, with disks at the host's speed."
    return (
        f"{source}. Disk service time is modelled: {devices['paging_volumes']} paging and "
        f"{devices['user_volumes']} user volumes, {devices['io_ms']:g} ms an I/O plus "
        f"{devices['page_ms']:g} ms a page, paging blocks of {devices['block_pages']} pages. "
        "Priming ran without that delay."
    )
