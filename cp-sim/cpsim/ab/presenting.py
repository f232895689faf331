"""A verdict as text, JSON, JUnit, Markdown, and a page with its rounds."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from cpbase.files import write_whole
from cpbase.words import printable
from cpsim.ab import measures
from cpsim.ab.contest import Contest
from cpsim.ab.verdict import LEAST_ROUNDS, Change, Means, means, values, where_the_cost_went
from cpsim.check.finding import Finding
from cpsim.check.junit import junit_xml
from cpsim.report.brief import Block, Heading, Rows, brief
from cpsim.report.canvas import Canvas, Chart, Styles
from cpsim.results.figures import PROVENANCE, Figure
from cpsim.results.table import escaped, grid, markdown_table, plain_lines

_WIDTH = 100
_DETAILS = (*measures.PROCESSOR_PARTS, *measures.DISK_PARTS, *measures.COUNTS)


def as_json(contest: Contest) -> str:
    figures = [*(measure.figure for measure in measures.JUDGED), *_DETAILS]
    rounds = [
        {
            side: {"seed": run.config.run.seed, "doubts": run.doubts}
            | {figure.key: figure.of(run) for figure in figures}
            for side, run in each._asdict().items()
        }
        for each in contest.rounds
    ]
    document = {
        "verdict": contest.verdict,
        "conclusion": " ".join(conclusion(contest)),
        "engine": contest.a.engine,
        "a": contest.a.settings,
        "b": contest.b.settings,
        "threshold": contest.threshold,
        "together": contest.together,
        "seconds": round(contest.seconds, 1),
        "figures": [asdict(change) for change in contest.changes],
        "details": [asdict(both) for both in _details(contest)],
        "rounds": rounds,
        "notes": _notes(contest),
    }
    return json.dumps(document, indent=2)


def as_text(contest: Contest) -> str:
    tables = (part for rows in _tables(contest) for part in (grid(*rows), ""))
    parts = [*_sides(contest), "", *tables, *_notes(contest), *conclusion(contest)]
    return "\n".join(plain_lines(_WIDTH, *parts))


def as_markdown(contest: Contest) -> str:
    words = (escaped(" ".join(part)) for part in (conclusion(contest), _sides(contest)))
    tables = (markdown_table(*rows) for rows in _tables(contest)[:1])
    return "\n\n".join([f"### cpsim ab: {contest.verdict}", *words, *tables]) + "\n"


def write_files(contest: Contest, folder: Path) -> None:
    blocks: list[Block] = [*conclusion(contest), *_sides(contest), *_tables(contest)]
    if contest.rounds:
        blocks += [Heading("The rounds"), "Each round's two sides share a seed and a host."]
        figures = (measure.figure for measure in measures.JUDGED)
        blocks += [_chart(contest, f) for f in figures if values(f, contest.rounds)]
    page = brief("ab", f"The verdict on B: {contest.verdict}", [*blocks, *_notes(contest)])
    write_whole(folder / "ab.json", as_json(contest) + "\n")
    write_whole(folder / "junit.xml", junit_xml("ab", [*_findings(contest)], _notes(contest)))
    write_whole(folder / "summary.md", as_markdown(contest))
    write_whole(folder / "report.html", page)


def conclusion(contest: Contest) -> list[str]:
    def named(outcome: str) -> str:
        found = (each for each in contest.changes if each.outcome == outcome)
        return "; ".join(f"{_name(each)} {_percent(each.change)}" for each in found)

    if contest.fault:
        opening = "B is worse." if contest.verdict == "worse" else "There is no verdict."
        return [opening, *map(printable, contest.fault.splitlines())]
    if contest.verdict == "worse":
        cause = where_the_cost_went(contest.changes, contest.rounds, contest.differing)
        return [f"B is worse: {named('worse')}.", *filter(None, [cause])]
    if contest.verdict == "no worse":
        widest = max(contest.changes, key=lambda each: each.could_miss or 0)
        better = [f"It is better in {named('better')}."] * bool(named("better"))
        missed = f"A loss of up to {widest.could_miss:.1%}, in {_name(widest)}, could be missed."
        return ["B is no worse.", *better, missed]
    if len(contest.rounds) < LEAST_ROUNDS:
        return [f"There is no verdict, which takes {LEAST_ROUNDS} rounds. Raise --time-limit."]
    if not contest.is_trusted:
        return [f"There is no verdict, as half the rounds are untrusted: {contest.doubts[0]}."]
    unsure = ", ".join(_name(each) for each in contest.changes if each.outcome == "undecided")
    return [
        f"There is no verdict: a loss of {100 * contest.threshold:g}% in {unsure} is neither "
        "shown nor ruled out. Raise --time-limit, or use a quieter host."
    ]


def _name(change: Change) -> str:
    title = change.title.partition(",")[0]
    return title if title[1].isupper() else title.lower()


def _sides(contest: Contest) -> list[str]:
    how = "side by side" if contest.together else "in turn"
    sides = (contest.a, contest.b)
    return [
        *(printable(f"{s.name}: {' '.join(s.settings) or 'the file as it is'}.") for s in sides),
        f"Rounds: {len(contest.rounds)}, {how}, in {contest.seconds:.0f} s "
        f"({PROVENANCE[contest.a.engine]}).",
    ]


def _details(contest: Contest) -> list[Means]:
    return [both for figure in _DETAILS if (both := means(figure, contest.rounds))]


def _numbers(both: Means) -> list[str]:
    return [both.title, *(f"{v:,.0f}" if v >= 100 else f"{v:.2f}" for v in (both.a, both.b))]


def _percent(change: float) -> str:
    return f"{change:+.1%}" if change < 9 else f"{change + 1:,.0f} times"


def _interval(change: Change) -> str:
    if change.low is None or change.high is None:
        return "-"
    return f"{_percent(change.low)} to {_percent(change.high)}"


def _tables(contest: Contest) -> list[Rows]:
    judged = [[*_numbers(c), _percent(c.change), _interval(c), c.outcome] for c in contest.changes]
    return [
        Rows(("", "A", "B", "Change", "Interval", ""), judged),
        Rows(("In a transaction", "A", "B"), [*map(_numbers, _details(contest))]),
    ] * bool(judged)


def _notes(contest: Contest) -> list[str]:
    found = list(contest.notes)
    if doubts := contest.doubts:
        found.append(f"{len(doubts)} of the rounds cannot be trusted: {doubts[0]}")
    return [f"Note: {note}." for note in found]


def _findings(contest: Contest) -> Iterator[Finding]:
    words = " ".join(conclusion(contest))
    for name, outcome, detail in (
        ("verdict", contest.verdict, words),
        *((c.title, c.outcome, f"{_percent(c.change)} ({_interval(c)})") for c in contest.changes),
    ):
        if outcome == "undecided":
            # A figure that is still open when another fails is no error of its own.
            is_moot = contest.verdict == "worse"
            yield Finding("B against A", name, "skipped" if is_moot else "untrusted", detail)
        else:
            yield Finding("B against A", name, "failed" if outcome == "worse" else "passed", detail)


def _chart(contest: Contest, figure: Figure) -> Chart:
    canvas = Canvas(figure.title, PROVENANCE[contest.a.engine])
    pairs = values(figure, contest.rounds)
    numbers = range(1, len(pairs) + 1)
    styles = Styles()
    for name, own in zip("AB", zip(*pairs, strict=True), strict=True):
        canvas.line(name, numbers, own, styles.marked(name))
    chart = canvas.finish(figure.key, "Round", figure.unit, ticks={n: str(n) for n in numbers})
    return chart.captioned("A real change keeps B on one side of A, round after round.")
