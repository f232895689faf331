"""Sets the page scanner's controls: by ksmtuned's rules, or once and for all."""

from dataclasses import replace
from typing import Any, Protocol

from cpbase.sample import Sample
from cpbase.units import KIB_PER_PAGE
from vmrm.decision import KsmDecision
from vmrm.ksm.conf import KsmtunedConf
from vmrm.observation import free_kib

# KSM_SLEEP_MSEC is for a host of this size, and no host sleeps less than the least.
REFERENCE_KIB = 16 << 20
LEAST_SLEEP_MS = 10
# Samples come a moment after they are due, so an interval can look that much too short.
INTERVAL_SLACK = 0.01


class Tuner(Protocol):
    def tune(self, sample: Sample) -> KsmDecision: ...


def as_it_is(sample: Sample, reason: str) -> KsmDecision:
    ksm = sample["ksm"]
    return KsmDecision(ksm["run"], ksm["pages_to_scan"], ksm["sleep_millisecs"], reason)


def changed_to(sample: Sample, reason: str, **controls: Any) -> KsmDecision:
    now = as_it_is(sample, reason)
    wanted = replace(now, **controls)
    return replace(wanted, changed=wanted != now)


def scaled_sleep(sleep_ms: int, scale: float) -> int:
    return max(min(sleep_ms, 1), int(sleep_ms / scale))


class FixedControls:
    """They are set once, so that an operator or an experiment can change them afterwards."""

    def __init__(self, pages_to_scan: int, sleep_millisecs: int) -> None:
        self._unsent = {
            "run": 1,
            "pages_to_scan": pages_to_scan,
            "sleep_millisecs": sleep_millisecs,
        }

    def tune(self, sample: Sample) -> KsmDecision:
        controls, self._unsent = self._unsent, {}
        return changed_to(sample, "the controls are fixed", **controls)


class Ksmtuned:
    def __init__(self, conf: KsmtunedConf, interval_s: float, scale: float = 1) -> None:
        self._conf = conf
        self._interval_s = interval_s
        self._scale = scale
        self._pages = 0
        self._due_s = 0.0

    def tune(self, sample: Sample) -> KsmDecision:
        if sample["time_s"] < self._due_s:
            return as_it_is(sample, "ksmtuned waits for its interval")
        self._due_s = sample["time_s"] + (1 - INTERVAL_SLACK) * self._interval_s
        conf, total, free = self._conf, sample["storage"]["frames"] * KIB_PER_PAGE, free_kib(sample)
        threshold = max(total * conf.threshold_percent // 100, conf.threshold_kib)
        # As in a sum of resident sizes, a merged page counts for each guest that has it.
        committed = KIB_PER_PAGE * sum(
            user["resident_pages"] + user["shared_pages"] for user in sample["users"]
        )
        facts = (
            f"ksmtuned: {free >> 10} MiB free, {committed >> 10} MiB committed, "
            f"threshold {threshold >> 10} MiB"
        )
        if committed + threshold < total and free > threshold:
            return changed_to(sample, f"{facts}, so no merging is needed", run=0)
        step, word = (conf.boost, "boost") if free < threshold else (conf.decay, "decay")
        pages = self._pages + step
        self._pages = conf.least_pages if pages < conf.least_pages else min(pages, conf.most_pages)
        sleep_ms = max(LEAST_SLEEP_MS, conf.sleep_ms * REFERENCE_KIB // total)
        return changed_to(
            sample,
            f"{facts}, so {word}",
            run=1,
            pages_to_scan=self._pages,
            sleep_millisecs=scaled_sleep(sleep_ms, self._scale),
        )
