"""The top of the screen: the system as a whole."""

from cpbase.units import brief_size
from cpsim.experiment.fields.latency import percentile
from cpsim.results.page_states import apportion
from cpsim.top.snapshot import Snapshot, target_pages
from cpsim.top.text import ALERT, BOLD, Line, count, fit, spread

# The muted colours leave the hues to page states.
OWNERS = (
    ("guests", "g", "#ffffff bg:#5f5f87"),
    ("MDC", "M", "#000000 bg:#afafd7"),
    ("free", "-", ""),
)
# The rest of a tier's line.
BESIDE_BAR = 70


def summary(name: str, seen: Snapshot, width: int) -> list[Line]:
    return [_title(name, seen, width), *_tiers(seen, width), _steals(seen), _load(seen, width)]


def _title(name: str, seen: Snapshot, width: int) -> Line:
    on = sum(user["logged_on"] for user in seen.guests)
    right = [("", f"{on}/{len(seen.guests)} guests on  {seen.sample['time_s']:.0f} s")]
    if seen.clock:
        right.append(("", f"  speed x{seen.clock.speed:g}"))
        right += [("", " "), (ALERT, " PAUSED ")] if seen.clock.paused else []
    engine = " modelled " if seen.modelled else " live "
    if seen.dilation != 1:
        right.append(("", f"  dilated x{seen.dilation:g}"))
    room = width - len(engine) - sum(len(text) for _, text in right) - 2
    subject = f"mode {seen.mode}, system {name}" if seen.mode else f"system {name}"
    return [(ALERT, engine), (BOLD, f" {fit(subject, room)} "), *right]


def _tiers(seen: Snapshot, width: int) -> list[Line]:
    storage, mdc = seen.sample["storage"], seen.sample["mdc"]
    used = storage["frames"] - storage["free_frames"]
    hits, misses = _rate(seen, "mdc_hits"), _rate(seen, "mdc_misses")
    tiers = (
        ("Storage", storage["frames"], used, mdc["storage_pages"]),
        ("Xstor", storage["xstor_pages"], storage["xstor_used"], mdc["xstor_pages"]),
        ("DASD", storage["paging_pages"], storage["paging_used"], 0),
    )
    notes = (
        f"MDC hits {hits / (hits + misses):.0%}" if hits + misses else "",
        *(
            f"pg/s in {count(_rate(seen, f'{tier}_in')):<4} out {count(_rate(seen, f'{tier}_out'))}"
            for tier in ("xstor", "dasd")
        ),
    )
    return [
        [*_tier(*tier, width - BESIDE_BAR), ("", f" {note}")]
        for tier, note in zip(tiers, notes, strict=True)
    ]


def _tier(name: str, pages: int, used: int, cache: int, bar_width: int) -> Line:
    amounts = max(0, used - cache), cache, max(0, pages - used)
    line = [(BOLD, f"{name:<7}"), ("", f"{brief_size(pages):>6} ")]
    cells = apportion(amounts, bar_width) if pages else (0, 0, bar_width)
    line += [(style, glyph * n) for (_, glyph, style), n in zip(OWNERS, cells, strict=True)]
    for (owner, _, style), amount in zip(OWNERS, amounts, strict=True):
        line += [("", " "), (style, owner[0]), ("", f"{owner[1:]} {brief_size(amount):<5}")]
    return line


def _steals(seen: Snapshot) -> Line:
    rates = "  ".join(
        f"{state} {count(_rate(seen, f'stolen_{state}')):<4}"
        for state in ("unused", "volatile", "stable")
    )
    on = [user for user in seen.guests if user["logged_on"]]
    actual = ("" if seen.exact else "~") + brief_size(sum(map(seen.balloon_pages, on)))
    target = brief_size(sum(map(target_pages, on)))
    return [
        (BOLD, "Stolen  "),
        ("", f"pg/s {rates}  "),
        (BOLD, "Balloons "),
        ("", f"{actual}/{target}"),
    ]


def _load(seen: Snapshot, width: int) -> Line:
    title, span = [(BOLD, "Load    ")], seen.recent
    if not seen.loaded or span is None:
        return [*title, ("", "starting" if seen.loaded else "none from here; l starts it")]
    line = [*title, (BOLD, f"{span.transactions / span.seconds:.1f} tx/s")]
    if latencies := span.total.latencies_ms:
        p50, p99 = (percentile(latencies, percent) for percent in (50, 99))
        line.append(("", f"  latency p50 {p50:.0f} ms, p99 {p99:.0f} ms"))
    failed = span.total.errors + span.total.bad_bodies
    what = (
        f" {span.total.bad_bodies} bad bodies " if span.total.bad_bodies else f" {failed} errors "
    )
    return spread(line, [(ALERT, what)] if failed else [], width)


def _rate(seen: Snapshot, counter: str) -> float:
    return seen.recent.rate(counter) if seen.recent else 0.0
