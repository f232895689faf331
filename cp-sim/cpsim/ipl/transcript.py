"""What a test image wrote on its console. Ours use the line format of kvm-unit-tests."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Outcome = Literal["pass", "fail", "skip"]
OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "skip")

# An image that prints in a loop until its time is up must not fill our memory.
MAX_TRANSCRIPT_BYTES = 16 << 20

_VERDICTS: dict[str, Outcome] = {
    "PASS": "pass",
    "FAIL": "fail",
    "XPASS": "fail",
    "ABORT": "fail",
    "SKIP": "skip",
    "XFAIL": "skip",
    "KFAIL": "skip",
}
_VERDICT = re.compile(rf"^({'|'.join(_VERDICTS)}): (.*)$", re.MULTILINE)
_EXIT = re.compile(r"^EXIT: STATUS=(-?[0-9]{1,10})$", re.MULTILINE)
PASSED, _ALL_SKIPPED = 1, 77


@dataclass(frozen=True)
class Check:
    outcome: Outcome
    rule: str


@dataclass(frozen=True)
class Transcript:
    checks: tuple[Check, ...]
    status: int | None  # None: the image did not reach its end

    @classmethod
    def parse(cls, text: str) -> "Transcript":
        checks = (Check(_VERDICTS[word], rule.strip()) for word, rule in _VERDICT.findall(text))
        ending = _EXIT.search(text)
        return cls(tuple(checks), int(ending[1]) if ending else None)

    @classmethod
    def read(cls, console_log: Path) -> "Transcript":
        if not console_log.exists():
            return cls((), None)
        with console_log.open(errors="replace") as log:
            return cls.parse(log.read(MAX_TRANSCRIPT_BYTES))

    @property
    def exited_badly(self) -> bool:
        return self.status not in (None, PASSED, _ALL_SKIPPED)


@dataclass(frozen=True)
class Result:
    """One run of one image."""

    suite: str
    name: str
    checks: tuple[Check, ...]

    def count(self, outcome: Outcome) -> int:
        return sum(check.outcome == outcome for check in self.checks)

    @property
    def outcome(self) -> Outcome:
        return "fail" if self.count("fail") else "pass" if self.count("pass") else "skip"
