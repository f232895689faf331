"""A case's conclusion in plain words: what was compared, who won, why, and how far that holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cpbase.units import PAGES_PER_MIB
from cpbase.words import some_of
from cpsim.config.prose import describe_system
from cpsim.report.layout import SERVERS, Layout, moving_keys
from cpsim.results import figures
from cpsim.results.conclusion import RATE, Ranking, extra_cost, has_timed_disks, leanest, listed
from cpsim.results.figures import Figure
from cpsim.results.limits import limit_of
from cpsim.results.points import Point, is_dilated
from cpsim.results.terms import mode_in_words

MOST_EXPLAINED = 3
Rivals = dict[str, Point]


@dataclass(frozen=True)
class Story:
    headline: str
    # Sentences under each heading.
    parts: list[tuple[str, list[str]]]
    # The figure that decides.
    figure: Figure
    # The points that it is about, by name, and words such as ` at 32 servers` for their place.
    rivals: Rivals
    where: str


def story_of(layout: Layout, missing: Sequence[str] = ()) -> Story:
    """Of a sweep, it tells the place where the modes differ most."""
    places = _places(layout)
    where = max(places, key=lambda each: _spread(places[each]))
    rivals, dilated = places[where], is_dilated(layout.points)
    teller = _Teller(rivals, where, "equivalent " * dilated + "requests a second")
    parts = [
        (
            "What was compared" if len(rivals) > 1 else "What was measured",
            _compared(layout, teller),
        ),
        ("The outcome", [*teller.outcome(), *_elsewhere(places)]),
        ("Why", [*teller.reasons()]),
        ("What limits this claim", [*_limits(layout, missing)]),
    ]
    leaders = [set(_leaders(each)) for each in places.values() if _leaders(each)]
    headline = teller.headline()
    if len(leaders) > 1 and not set.intersection(*leaders):
        headline = f"Which mode is fastest depends on {listed(moving_keys(layout.points))}"
    figure = figures.EQUIVALENT_RATE if dilated else figures.RATE
    return Story(headline, [part for part in parts if part[1]], figure, rivals, where)


def quoted(name: str) -> str:
    """Modes such as none and both would read as ordinary words."""
    return f"“{name}”"


def _places(layout: Layout) -> dict[str, Rivals]:
    """Modes are rivals at each setting. In a sweep of one mode, the settings are."""
    keys, places = moving_keys(layout.points), defaultdict[str, Rivals](dict)
    has_one_mode = len({point.first.mode for point in layout.points}) == 1
    for point in layout.points:
        run = point.first
        values = ((key, run.sweep.varied[key]) for key in keys)
        setting = ", ".join(f"{v} servers" if k == SERVERS else f"{k} = {v}" for k, v in values)
        if has_one_mode and setting:
            places[""][f"{run.mode} with {setting}"] = point
        else:
            places[setting and f" at {setting}"][run.mode] = point
    return places


def _spread(rivals: Rivals) -> float:
    rates = [point.value(RATE) for point in rivals.values() if point.trusted]
    return 1 - min(rates) / max(rates) if len(rates) > 1 and max(rates) else -1


def _leaders(rivals: Rivals) -> list[str]:
    """Nobody, if they all tie."""
    teller = _Teller(rivals, "", "")
    return teller.winners if teller.losers else []


def _elsewhere(places: dict[str, Rivals]) -> Iterator[str]:
    if len(places) > 1:
        counts = Counter(tuple(sorted(_leaders(rivals))) for rivals in places.values())
        clauses = (
            f"{listed(names)} {'is' if len(names) == 1 else 'are'} ahead in {count} of them"
            if names
            else f"no mode is clearly ahead in {count} of them"
            for names, count in counts.most_common()
        )
        yield f"That is the widest gap. There are {len(places)} settings: {'; '.join(clauses)}."


class _Teller:
    """Untrusted points decide nothing."""

    def __init__(self, rivals: Rivals, where: str, unit: str) -> None:
        self.rivals = {quoted(name): point for name, point in rivals.items()}
        self.where, self._unit = where, unit
        names = {id(point): quoted(name) for name, point in rivals.items()}
        trusted = [point for point in rivals.values() if point.trusted]
        self._ranking = Ranking.of(trusted)
        self.winners = [names[id(point)] for point in self._ranking.winners]
        self.losers = [names[id(point)] for point in self._ranking.losers]
        self._is_void = not any(point.value(RATE) for point in trusted)

    def headline(self) -> str:
        if self._is_void or len(self.winners + self.losers) < min(2, len(self.rivals)):
            return "These runs support no conclusion"
        best = self.winners[0]
        if not self.losers:
            if len(self.winners) == 1:
                return f"{best} served {self._rate(best):,.1f} {self._unit}"
            return f"{_some(self.winners)} served about equally many requests"
        worst = self.losers[-1]
        return f"{_some(self.winners)} served {self._lead(best, worst)} {worst}{self.where}"

    def outcome(self) -> Iterator[str]:
        if self._is_void:
            yield "No run that can be trusted served any request."
            return
        rates = [f"{self._rate(name):,.1f}" for name in (self.winners[-1], self.winners[0])]
        span = " to ".join(dict.fromkeys(rates))
        text = f"{_some(self.winners)} served {span} {self._unit}{self.where}."
        yield text + " That is too close to call between them." * (len(self.winners) > 1)
        if len({point.first.mode for point in self.rivals.values()}) > 1:
            yield from leanest(self._ranking.winners, quoted)
        best = self._rate(self.winners[0])
        for name in self._explained_losers():
            rate = self._rate(name)
            yield f"{name} served {rate:,.1f}, which is {1 - rate / best:.0%} less."

    def reasons(self) -> Iterator[str]:
        if self._is_void:
            return
        for name in self._explained_losers():
            yield from self._why_behind(name, self.winners[0])
        for name in self.winners[:MOST_EXPLAINED]:
            if deeds := [*_deeds(self.rivals[name])]:
                yield f"Under {name}, {', and '.join(deeds)}."
        best = self.winners[0]
        if (limit := limit_of(self.rivals[best])).resource == "think time":
            yield f"{best} kept up with its clients, so a heavier load might have got more from it."
        else:
            yield f"{best} was held back by {limit.resource} ({limit.evidence})."

    def _explained_losers(self) -> list[str]:
        return self.losers[-MOST_EXPLAINED:]

    def _why_behind(self, name: str, best: str) -> Iterator[str]:
        point, other = self.rivals[name], self.rivals[best]
        limit, cost = limit_of(point), has_timed_disks(point) and extra_cost(point, other)
        if limit.resource == "think time":
            yield f"Under {name}, the clients asked for no more."
        elif not (cost and self._rate(name)):
            yield f"{name} was held back by {limit.resource} ({limit.evidence})."
        else:
            paged = point.value(figures.DASD_PAGING.of)
            took = "That took {} ms of those disks' time"
            cause = {
                figures.PAGING_TIME: f"CP moved {paged:,.0f} pages a second to and from its paging "
                f"disks, while guests waited. {took}",
                figures.MINIDISK_TIME: f"the guests waited for their own disks. {took}",
                figures.CPU_PER_TRANSACTION: "the processors had more to do: {} ms",
            }[cost].format(f"{point.value(cost.of):,.1f}")
            against = f"against {other.value(cost.of):,.1f} ms under {best}"
            yield f"Under {name}, {cause} for each request, {against}."

    def _rate(self, name: str) -> float:
        return self.rivals[name].value(RATE)

    def _lead(self, best: str, worst: str) -> str:
        if not self._rate(worst):
            return "requests, unlike"
        ratio = self._rate(best) / self._rate(worst)
        if ratio >= 2:
            return f"{ratio:,.1f} times as many requests as"
        return f"{ratio - 1:.0%} more requests than"


def _some(names: Sequence[str]) -> str:
    return listed(names) if len(names) <= 5 else some_of(names, most=4)


def _deeds(point: Point) -> Iterator[str]:
    """What the mode's mechanisms did."""
    run = point.first
    if run.diag10_pages or run.whole_run.ballooned_pages:
        smallest = point.value(figures.SMALLEST_GUEST.of)
        yield f"balloons shrank the guests to as little as {smallest:,.0f} MiB"
    if dropped := point.value(lambda r: r.stolen_volatile + r.stolen_unused):
        share = dropped / (dropped + point.value(lambda r: r.stolen_stable))
        yield f"CP could discard {share:.0%} of the pages that it stole, with no need to save them"
    if freed := run.whole_run.reported_frames_freed / PAGES_PER_MIB:
        yield f"free page reporting gave back {freed:,.0f} MiB"
    if run.ksm and run.ksm.pages_sharing:
        yield f"merging saved {run.ksm.pages_sharing / PAGES_PER_MIB:,.0f} MiB"


def _compared(layout: Layout, teller: _Teller) -> list[str]:
    modes = dict.fromkeys(point.first.mode for point in layout.points)
    named = [f"{quoted(mode)} ({mode_in_words(mode)})".removesuffix(" ()") for mode in modes]
    keys = moving_keys(layout.points)
    along = f", each with several values of {listed(keys)}" if keys else ""
    opening = f"{len(modes)} modes on the same load" if len(modes) > 1 else "One mode"
    name, shown = next(iter(teller.rivals.items()))
    place = teller.where.removeprefix(" at") or (f" {name}" if keys else "")
    system = describe_system(shown.first.config)
    return [f"{opening}{along}: {listed(named)}.", f"For{place}: {system}" if place else system]


def _limits(layout: Layout, missing: Sequence[str]) -> Iterator[str]:
    runs = [run for point in layout.points for run in point.runs]
    if layout.provenance == "modelled":
        yield "The guests and processors are modelled, so real ones may differ."
    else:
        yield "The guests are real Linux, but CP is cpsim's own, and not IBM's."
    timed = [point.first.device_model for point in layout.points if has_timed_disks(point)]
    if times := [*dict.fromkeys(f"{devices.io_ms:g}" for devices in timed if devices)]:
        yield f"The disks' speed is modelled, at {listed(times)} ms an I/O. Real disks differ."
    repeats = min(len(point.runs) for point in layout.points)
    seconds = f"{min(run.seconds for run in runs):,.0f} s"
    if repeats == 1:
        yield f"It is one load, measured once for {seconds} with one seed."
    else:
        yield f"It is one load, measured {repeats} times for {seconds}."
    if is_dilated(layout.points):
        yield "Time was dilated to spare the host, and the rates are scaled back."
    untrusted = (point.first.name for point in layout.points if not point.trusted)
    if left_out := [*untrusted, *missing]:
        yield f"It leaves out {some_of(left_out, '; ', 4)}, for want of trusted figures."
