"""bench.json as text."""

from collections.abc import Iterator
from statistics import fmean

from cpsim.benchmark.plan import FIGURES, Target
from cpsim.results.table import grid, plain_lines
from cpsim.types import Json

WIDTH = 100
SUBJECTS = {
    ("one_guest", "baseline"): "Baseline, flat out",
    ("one_guest", "tuned_baseline"): "Tuned baseline",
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


def _targets(result: Json) -> list[str]:
    table = grid(("", "Measured", "95%", "Required", "Goal", ""))
    for key, target in FIGURES.items():
        if (value := result.get(key)) is not None:
            margin = result["targets"][key]["ci95"]
            measured = f"{value:.3f}", "" if margin is None else f"± {margin:.3f}"
            judged = "" if result["departures"] else verdict(value, target)
            table.add_row(key, *measured, f"{target.required:g}", f"{target.goal:g}", judged)
    return plain_lines(WIDTH, table)


def _requests(result: Json) -> list[str]:
    table = grid(
        ("CPU for a request, ms", "Measured", "Load generator", "Whole host", "Requests/s")
    )
    for (part, name), label in SUBJECTS.items():
        if row := (result[part] or {}).get(name):
            times = (f"{row[key]:.2f}" for key in ("cpu_ms", "load_generator_ms", "whole_host_ms"))
            table.add_row(label, *times, f"{row['requests_per_s']:.1f}")
    return plain_lines(WIDTH, table) if table.rows else []


def _remarks(result: Json) -> Iterator[str]:
    full_size, hardware = result["full_size"] or {}, result["hardware"]
    timed = {"distribution_boot_ratio": result.get("distribution")} | (result.get("programs") or {})
    for key, times in timed.items():
        if times:
            ours, theirs = fmean(times["cpsim_s"]), fmean(times["baseline_s"])
            yield f"{key}: {ours:.1f} s under cpsim, and {theirs:.1f} s on the tuned baseline."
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
