"""What a mode asks of a torture run, and the evidence that each of its mechanisms acted."""

from collections.abc import Mapping

from cpbase.errors import InputError
from cpsim.config.modes import Mode
from cpsim.host import is_emulated

DEFAULT_MODE = Mode.parse("both")

# Fast enough to see a page twice before it is stolen. But each look costs the guest a fault, and
# an emulated host manages few of those.
START_MERGING = f"SET KSM RUN 1 PAGES {'20 SLEEP 100' if is_emulated() else '500 SLEEP 10'}"

# For each mechanism: the counters that must not stay zero, and what it means if one does.
EVIDENCE: dict[str, dict[str, str]] = {
    "cmma": {"discards": "nothing was discarded"},
    "cmma-unused": {"stolen_unused": "no unused page was taken"},
    "cmm1": {"diag10_pages": "no page went into a CMM1 balloon"},
    "balloon": {"balloon_frames_freed": "the virtio balloons freed no frame"},
    "fpr": {"reported_pages": "no free page was reported"},
    "ksm": {"ksm_merges": "no page was merged", "cow_breaks": "no merged page was copied"},
}
# With ESSA, an eager CP takes most free pages before the guest can report them.
_WITHOUT_ESSA = {"fpr": {"reported_frames_freed": "free page reporting freed no frame"}}
_ALWAYS = {"stolen_stable": "nothing was paged out"}


def check_mode(mode: Mode) -> None:
    if mode.partition or mode.cpuplugd or mode.policy != "classic":
        raise InputError(
            f"--mode {mode} cannot be tortured: torture sizes the guests and moves their balloons "
            f"itself; use none, both, or any of {', '.join(EVIDENCE)}, joined with +"
        )


def kernel_parameters(mode: Mode) -> tuple[str, ...]:
    # Guests this small and this busy seldom have a whole free megabyte to report.
    reporting = ("page_reporting.page_reporting_order=0",) if mode.fpr else ()
    return (*reporting, "cmm.sender=OPERATOR", "panic_on_warn=1")


def unproved(mode: Mode, counters: Mapping[str, int]) -> list[str]:
    """What has not happened yet, and must for the run to mean anything."""
    needed = dict(_ALWAYS)
    for mechanism in sorted(mode.mechanisms):
        needed |= EVIDENCE.get(mechanism, {})
        if not mode.essa:
            needed |= _WITHOUT_ESSA.get(mechanism, {})
    return [meaning for counter, meaning in needed.items() if not counters[counter]]
