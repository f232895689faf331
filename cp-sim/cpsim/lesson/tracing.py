"""Watches and steals one guest's pages with CP's `CPSIM` commands."""

from dataclasses import dataclass

from cpbase.errors import RunError
from cpbase.sample import users_by_id
from cpsim.experiment.testbed import Testbed

POLL_S = 0.25
# CP can steal a page after the guest's next purge, which is at most a second away.
STEAL_PATIENCE_S = 10.0
# By the cause, and the usage before and after.
_MEANINGS = {
    ("ESSA", "U", "S"): "Linux takes it into use",
    ("ESSA", "S", "V"): "it is an idle copy of a file",
    ("ESSA", "V", "S"): "Linux is about to use it",
    ("ESSA", "V", "U"): "Linux frees the copy",
    ("ESSA", "S", "U"): "Linux frees it",
    ("TOUCH", "S", "S"): "its first use gets it a frame",
    ("STEAL", "V", "V"): "CP discards it",
    ("STEAL", "U", "U"): "CP discards it",
    ("STEAL", "S", "S"): "CP saves it",
    ("PAGEIN", "S", "S"): "CP fetches it back",
}
_BY_CAUSE = {"BALLOON": "it goes into the balloon", "REPORT": "Linux reports it as free"}


@dataclass(frozen=True)
class Transition:
    time_s: float
    address: str
    old: str
    new: str
    cause: str

    @property
    def meaning(self) -> str:
        if (self.cause, self.old, self.new) == ("ESSA", "Vz", "Uz"):
            return "Linux finds it gone, frees it"
        return _MEANINGS.get((self.cause, self.old[0], self.new[0]), _BY_CAUSE.get(self.cause, ""))


class Tracer:
    def __init__(self, testbed: Testbed, userid: str) -> None:
        self._testbed = testbed
        self.userid = userid

    def trace(self, addresses: str | None) -> None:
        self._command("TRACE", f"ON {addresses}" if addresses else "OFF")

    def transitions(self) -> list[Transition]:
        """Those since the last call."""
        lines = (line.split() for line in self._command("TRACE"))
        return [
            Transition(float(words[0]), words[1], words[2], words[4], words[5])
            for words in lines
            if words[3:4] == ["->"]
        ]

    def page(self, address: str) -> dict[str, str]:
        """Such as `{"STATE": "Vr", "IN": "STORAGE", ...}`."""
        words = self._command("PAGE", address)[0].split()
        return dict(word.split("=") for word in words if "=" in word)

    def saved_pages(self) -> int:
        """How many of the guest's pages CP has copied before it took their frames."""
        return users_by_id(self._testbed.control.sample())[self.userid]["counters"]["stolen_stable"]

    def steal(self, *addresses: str) -> None:
        deadline_s = self._wait(0) + STEAL_PATIENCE_S
        while addresses := tuple(a for a in addresses if self.page(a)["IN"] == "STORAGE"):
            if self._wait(POLL_S) > deadline_s:
                raise RunError(f"{self.userid} keeps using page {addresses[0]}; CP cannot steal it")
            for address in addresses:
                self._command("STEAL", address)

    def request_files(self) -> None:
        """Has Apache send each file once."""
        with self._testbed.clients("prime") as clients:
            finished = False
            while not finished:
                self._wait(POLL_S)
                tally = clients.take()[self.userid]
                if tally.errors or tally.bad_bodies:
                    raise RunError(f"{self.userid} failed: {tally.failing or 'wrong contents'}")
                finished = tally.finished
        # The guest lets go of a page only when the client has acknowledged it.
        self._wait(POLL_S)

    def _wait(self, seconds: float) -> float:
        """Returns CP's time afterwards."""
        control = self._testbed.control
        return control.sample(at_s=control.sample()["time_s"] + seconds)["time_s"]

    def _command(self, verb: str, operands: str = "") -> list[str]:
        return list(self._testbed.running.issue(f"CPSIM {verb} {self.userid} {operands}").lines)
