"""bench.json as text."""

from collections.abc import Iterator

from cpsim.benchmark.plan import TARGETS, Target
from cpsim.types import Json

SUBJECTS = {
    ("one_guest", "baseline"): "Baseline, flat out",
    ("one_guest", "none"): "One guest, none",
    ("one_guest", "cmma"): "One guest, cmma",
    ("full_size", "baseline_flat_out"): "Baseline, flat out again",
    ("full_size", "baseline_paced"): "Baseline, with think time",
    ("full_size", "cpsim"): "Full size",
}


def render(result: Json) -> str:
    parts = (_targets(result), _requests(result), _remarks(result))
    return "\n\n".join(text for part in parts if (text := "\n".join(part)))


def verdict(value: float, target: Target) -> str:
    if value <= target.goal:
        return "goal met"
    return "met" if value <= target.required else "MISSED"


def _targets(result: Json) -> Iterator[str]:
    yield f"{'':20}{'Measured':>10}{'95%':>9}{'Required':>10}{'Goal':>7}"
    for key, target in TARGETS.items():
        if (value := result[key]) is not None:
            margin = result["targets"][key]["ci95"]
            judged = "" if result["departures"] else f"  {verdict(value, target)}"
            yield (
                f"{key:20}{value:10.3f}{'' if margin is None else f'± {margin:.3f}':>9}"
                f"{target.required:10g}{target.goal:7g}{judged}"
            )


def _requests(result: Json) -> Iterator[str]:
    rows = {
        label: result[part][name]
        for (part, name), label in SUBJECTS.items()
        if name in (result[part] or ())
    }
    if rows:
        headings = f"{'Measured':>9}{'Load generator':>16}{'Whole host':>12}{'Requests/s':>12}"
        yield f"{'CPU for a request, ms':26}{headings}"
    for label, row in rows.items():
        yield (
            f"{label:26}{row['cpu_ms']:9.2f}{row['load_generator_ms']:16.2f}"
            f"{row['whole_host_ms']:12.2f}{row['requests_per_s']:12.1f}"
        )


def _remarks(result: Json) -> Iterator[str]:
    full_size, hardware = result["full_size"] or {}, result["hardware"]
    if "baseline_boots_s" in full_size:
        yield (
            f"All {result['config']['servers']['count']} guests served after "
            f"{full_size['start_s']:.1f} s; the baseline's boots took "
            f"{full_size['baseline_boots_s']:.1f} s."
        )
    for when, rest in full_size.get("at_rest", {}).items():
        yield (
            f"Idle {when.replace('_', ' ')}: {rest['cores']:.3f} cores, and "
            f"{rest['overhead_mib']:.1f} MiB of overhead for each guest."
        )
    yield f"Live, on {hardware['processors']} x {hardware['processor']}; {result['seconds']:.0f} s."
    if result["departures"]:
        yield f"Not the standard benchmark, so not judged: {', '.join(result['departures'])}."
