"""Watches and steals one guest's pages with CP's `CPSIM` commands."""

from dataclasses import dataclass

from cpbase.errors import RunError
from cpbase.sample import users_by_id
from cpsim.experiment.testbed import Testbed

POLL_S = 0.25
# CP can steal a page after the guest's next purge, which is at most a second away.
STEAL_PATIENCE_S = 10.0


@dataclass(frozen=True)
class Transition:
    address: str
    old: str
    new: str
    cause: str


class Tracer:
    def __init__(self, testbed: Testbed, userid: str) -> None:
        self._testbed = testbed
        self.userid = userid

    def trace(self, addresses: str) -> None:
        self._command("TRACE", f"ON {addresses}")

    def transitions(self) -> list[Transition]:
        """Those since the last call."""
        lines = (line.split() for line in self._command("TRACE"))
        return [
            Transition(words[1], words[2], words[4], words[5])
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
