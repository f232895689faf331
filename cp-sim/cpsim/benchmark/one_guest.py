"""One guest with all its files cached: under cpsim with and without CMMA, and on the baselines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from cpsim import system
from cpsim.benchmark.plan import Plan, flat_out
from cpsim.benchmark.rounds import Round, Subject, describe, ratio, ratio_margin
from cpsim.experiment.engines import checked, prepared
from cpsim.types import Json


@dataclass
class _Boot:
    """The rounds of one pair of guests. Two QEMUs never lie alike in the host's memory."""

    none: list[Round] = field(default_factory=list)
    cmma: list[Round] = field(default_factory=list)
    baseline: list[Round] = field(default_factory=list)
    tuned: list[Round] = field(default_factory=list)


def measure(plan: Plan, baseline: Subject | None, tuned: Subject | None) -> Json:
    boots = []
    for number in range(plan.effort.boots):
        plan.progress(f"one guest: boot {number + 1} of {plan.effort.boots}")
        with _primed(plan, "none") as none, _primed(plan, "cmma") as cmma:
            boots.append(_take_turns(plan, none, cmma, baseline, tuned))
    return _figures(plan, boots)


@contextmanager
def _primed(plan: Plan, mode: str) -> Iterator[Subject]:
    experiment = plan.one_guest(mode)
    with system.start(prepared(checked(experiment))) as running:
        subject = Subject.of_system(f"one guest under {mode}", plan, running)
        running.control.set_disk_delay(False)
        subject.fetch_each(experiment, plan.cached_files)
        yield subject


def _take_turns(
    plan: Plan, none: Subject, cmma: Subject, baseline: Subject | None, tuned: Subject | None
) -> _Boot:
    effort, load, boot = plan.effort, flat_out(plan.one_guest()), _Boot()
    turns = [(none, boot.none), (cmma, boot.cmma)]
    for pair in range(effort.pairs_per_boot):
        for subject, rounds in turns:
            rounds.append(subject.round(load, plan.cached_files, effort.pair_s))
        turns.reverse()  # Neither always goes first.
        for other, rounds in ((tuned, boot.tuned), (baseline, boot.baseline)):
            if other and pair % effort.baseline_every_pairs == 0:
                rounds.append(other.round(load, plan.cached_files, effort.baseline_s))
    return boot


def _figures(plan: Plan, boots: list[_Boot]) -> Json:
    none = [each for boot in boots for each in boot.none]
    cmma = [each for boot in boots for each in boot.cmma]
    baselines = {
        ("one_guest_cpu_ratio", "baseline"): [each for boot in boots for each in boot.baseline],
        ("tuned_cpu_ratio", "tuned_baseline"): [each for boot in boots for each in boot.tuned],
    }
    between_boots = ratio_margin(
        [Round.total(boot.cmma) for boot in boots], [Round.total(boot.none) for boot in boots]
    )
    details = {"files": plan.cached_files, "none": describe(none), "cmma": describe(cmma)}
    figures: Json = {
        "cmma_cost": ratio(cmma, none) - 1,
        "cmma_cost_ci95": max(ratio_margin(cmma, none) or 0.0, between_boots or 0.0),
        "one_guest": details,
    }
    before_baseline = cmma[:: plan.effort.baseline_every_pairs]
    for (key, name), rounds in baselines.items():
        if rounds:
            details[name] = describe(rounds)
            figures[key] = ratio(cmma, rounds)
            figures[f"{key}_ci95"] = ratio_margin(before_baseline, rounds)
    return figures
