"""The answer as text, and as a page with its curves."""

import json
from dataclasses import asdict
from pathlib import Path

from cpbase.files import write_whole
from cpbase.units import GIB, MIB
from cpsim.capacity.answer import Answer, InMode
from cpsim.report.brief import Block, Heading, Rows, brief
from cpsim.report.canvas import CROSS, DASHED, DOTTED, FAINT, SOLID, Canvas, Chart, Style, Styles
from cpsim.results.table import WIDTH, grid, plain_lines

_KERNELS = {
    False: "With a distribution's kernel, today",
    True: "With volatile pages, which need cpsim's kernel",
}
_FITTING = ("Mode", "Fits", "More", "Range", "What runs out first")
_RULES = ("Mode", "IBM's ratio", "Instantiated", "IBM's paging rule", "Paging used")
_RULES_IN_WORDS = (
    "For that many guests: IBM's ratio is their sizes over real storage, and beside it is the "
    "memory that CP really keeps for them, also over real storage. IBM's rule for paging space "
    "allows for all of their sizes."
)


def as_json(answer: Answer) -> str:
    return json.dumps(asdict(answer), indent=2)


def as_text(answer: Answer) -> str:
    parts = [_question(answer), ""]
    tables = [grid(_RULES, _rule_rows(answer))]
    for title, rows in _sections(answer).items():
        parts += [f"{title}:", *(f"  {_sentence(row)}" for row in rows), ""]
    after = ["", *_assumptions(answer), *[""] * bool(answer.assumptions), *answer.notes]
    return "\n".join(plain_lines(WIDTH, *parts, _RULES_IN_WORDS, *tables, *after))


def write_report(answer: Answer, folder: Path) -> Path:
    blocks: list[Block] = [_question(answer), answer.notes[0]]
    for title, rows in _sections(answer).items():
        blocks += [Heading(title), Rows(_FITTING, rows)]
    blocks.append("The range goes from the harshest to the kindest value of all that was assumed.")
    blocks.append(_curves(answer))
    if answer.assumptions:
        blocks += [Heading("What to measure next"), *_assumptions(answer)]
    blocks += [Heading("Beside IBM's rules"), _RULES_IN_WORDS, Rows(_RULES, _rule_rows(answer))]
    page = brief("capacity", "How many guests fit", [*blocks, *answer.notes[1:]])
    write_whole(folder / "capacity.json", as_json(answer) + "\n")
    write_whole(folder / "report.html", page)
    return folder / "report.html"


def _question(answer: Answer) -> str:
    goals = "; ".join(answer.goals) or "no guest fails"
    group = f"group {answer.group}, which has {answer.present}"
    return f"Guests that fit in {group} (modelled). Goal: {goals}."


def _sections(answer: Answer) -> dict[str, list[list[str]]]:
    sections: dict[str, list[list[str]]] = {}
    for name, found in sorted(answer.modes.items(), key=lambda each: each[1].needs_volatile_pages):
        more, span = f"{found.fits - answer.present:+}", f"{found.low} to {found.high}"
        row = [name, str(found.fits), more, span, found.limit]
        sections.setdefault(_KERNELS[found.needs_volatile_pages], []).append(row)
    return sections


def _sentence(row: list[str]) -> str:
    return "{}: {} ({}), range {}. Limit: {}.".format(*row)


def _rule_rows(answer: Answer) -> list[list[str]]:
    def size(mib: int | None) -> str:
        return "-" if mib is None else f"{mib * MIB / GIB:,.1f}G"

    def row(name: str, found: InMode) -> list[str]:
        own = "-" if found.instantiated_over_real is None else f"{found.instantiated_over_real:.2f}"
        sizes = size(found.paging_rule_mib), size(found.paging_used_mib)
        return [name, f"{found.overcommit:.2f}", own, *sizes]

    return [row(name, found) for name, found in answer.modes.items()]


def _assumptions(answer: Answer) -> list[str]:
    if not answer.assumptions:
        return []
    (mode, found), most = next(iter(answer.modes.items())), answer.assumptions[0]
    if most.fits >= found.fits:
        return [f"No single assumption lowers the answer for {mode}, even at its harshest."]
    return [
        f"The assumption that matters most is {most.topic}. To measure it, {most.how_to_measure}.",
        *(
            f"With the worst guess at {each.topic}, mode {mode} fits about {each.fits}."
            for each in answer.assumptions
        ),
    ]


def _curves(answer: Answer) -> Chart:
    canvas, styles = Canvas("The slowest group's rate", "modelled"), Styles()
    for name, found in answer.modes.items():
        style = styles.marked(name)._replace(dash=DASHED if found.needs_volatile_pages else SOLID)
        canvas.line(
            name, [p.count for p in found.curve], [100 * p.kept for p in found.curve], style
        )
        missed = [point for point in found.curve if point.limit]
        places = [point.count for point in missed], [100 * point.kept for point in missed]
        canvas.marks("", *places, Style(style.colour, shape=CROSS))
    canvas.line("today", [answer.present] * 2, [0, 100], Style(FAINT, DOTTED))
    chart = canvas.finish(
        "curve", f"Guests in {answer.group}", "% of its rate in ample storage", (0, 110)
    )
    return chart.captioned(
        "See where each mode's line falls. A crossed point misses a goal, or fills paging space."
    )
