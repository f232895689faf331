"""A system that is up: CP commands, monitor samples, and the ways into its guests."""

import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cpbase.errors import InputError, RunError
from cpbase.sample import Ending, Sample, UserSample, users_by_id
from cpbase.words import some_of
from cpsim.system import agent, host_memory
from cpsim.system.logs import Logs, last_lines
from cpsim.system.manifest import GuestKind, Manifest
from cpsim.system.readiness import LONGEST_PROBE_S, BootWatch
from cpsim.system.rundir import RunDirectory
from cpsim.system.waiting import wait_until
from vmrm.control import Control, Response

BOOT_TIMEOUT_S = 300.0
BOOT_POLL_S = 0.05


class RunningSystem:
    def __init__(self, directory: RunDirectory, manifest: Manifest, control: Control) -> None:
        self.directory = directory
        self.name = directory.path.name
        self.control = control
        self.cp_pid = manifest.cp_pid
        self.guests = manifest.guests
        self.writers = manifest.writers
        self.logs = Logs(Path(manifest.log_directory))
        self.boot_outcomes: dict[str, str] = {}

    def http_socket(self, userid: str) -> Path:
        return self.directory.http_socket(userid)

    def command(self, text: str, user: str | None = None) -> Response:
        """Runs a CP command as `user`, by default the operator."""
        return self.control.command(text, user)

    def issue(self, text: str) -> Response:
        """Runs a CP command that must succeed."""
        response = self.command(text)
        if response.rc:
            raise RunError(response.text)
        return response

    def sample(self, at_s: float = 0.0, census: bool = False) -> Sample:
        return self.control.sample(at_s, census)

    def user(self, userid: str, census: bool = False) -> UserSample:
        users = users_by_id(self.sample(census=census))
        if userid not in users:
            known = some_of(list(users), most=12)
            raise InputError(f"system {self.name} has no user {userid}. Its users are {known}.")
        return users[userid]

    def logged_on_guest(self, userid: str) -> UserSample:
        """The guest's sample, or an error that says why it cannot be reached."""
        user = self.user(userid)
        if not user["guest"]:
            raise InputError(
                f"{userid} is a service of CP, not a guest. See {self.logs.user(userid)}"
            )
        if self.guests[userid] is GuestKind.MODELLED:
            raise InputError(
                f"{userid} is a modelled guest, which has no console and runs no programs. "
                "Use `cpsim cp`, or start the system with --engine live."
            )
        if not user["logged_on"]:
            why = f" ({user['ended']['reason']})" if user["ended"] else ""
            option = "" if self.name == "default" else f" --system {self.name}"
            start = f"cpsim cp{option} {shlex.quote(f'XAUTOLOG {userid}')}"
            raise RunError(f"{userid} is not logged on{why}. Start it with: {start}")
        return user

    def host_memory(self) -> host_memory.HostMemory:
        pids = [user["pid"] for user in self.sample()["users"] if user["pid"]]
        return host_memory.measure([self.cp_pid, *pids])

    def has_agent(self, userid: str) -> bool:
        return agent.answers(self.directory.agent_socket(userid), LONGEST_PROBE_S)

    def execute(
        self, userid: str, argv: Sequence[str], timeout_s: float | None = 120.0, stdin: bytes = b""
    ) -> agent.Completed:
        """Runs a command in a guest, without a shell."""
        with self.reaching(userid) as path:
            try:
                return agent.run(path, argv, timeout_s, [stdin])
            except TimeoutError:
                raise RunError(
                    f"{userid} did not finish `{shlex.join(argv)}` within {timeout_s:g} s. "
                    f"If it hangs, `FORCE {userid} IMMEDIATE` ends it."
                ) from None

    def shell(self, userid: str, script: str, timeout_s: float | None = 120.0) -> str:
        """The output of a shell script that must succeed."""
        done = self.execute(userid, ["sh", "-c", script], timeout_s)
        if done.status:
            output = (done.stdout + done.stderr).decode(errors="replace")
            raise RunError(f"{userid}: `{script}` ended with status {done.status}\n{output}")
        return done.stdout.decode(errors="replace")

    @contextmanager
    def reaching(self, userid: str) -> Iterator[Path]:
        """Gives the socket of a guest's agent, and explains a failure to talk to it."""
        try:
            yield self.directory.agent_socket(userid)
        except agent.NoAgentError:
            # A guest's sockets close a moment before CP learns why it ended.
            wait_until(lambda: not self.user(userid)["logged_on"], 1.0)
            self.logged_on_guest(userid)
            cause = "It may have been reset; try again."
            if self.guests[userid] is not GuestKind.BUILT_ROOT:
                cause = "Use `cpsim console`, or install the one that `cpsim image kit` packs."
            raise RunError(f"the exec agent of {userid} does not answer. {cause}") from None

    def wait_ready(self, *userids: str, timeout_s: float = BOOT_TIMEOUT_S) -> None:
        """Waits for these guests to finish booting."""
        for _ in self.booting(userids, timeout_s=timeout_s):
            pass

    def booting(
        self, begun: Iterable[str], queued: Iterable[str] = (), timeout_s: float = BOOT_TIMEOUT_S
    ) -> Iterator[str]:
        """Yields each guest as it becomes ready, and logs on a queued one in its place."""
        watches = {userid: self.boot_watch(userid) for userid in begun}
        queue = iter(queued)
        while watches:
            users = users_by_id(self.sample())
            for userid, watch in list(watches.items()):
                if self._has_booted(users[userid], watch, timeout_s):
                    del watches[userid]
                    yield userid
                    if following := next(queue, None):
                        self.log_on(following)
                        watches[following] = self.boot_watch(following)
            if watches:
                time.sleep(BOOT_POLL_S)

    def wait_logoff(self, userid: str, timeout_s: float) -> Ending:
        """Waits for a user to log off, and returns why it did."""
        if not wait_until(lambda: not self.user(userid)["logged_on"], timeout_s):
            raise RunError(f"{userid} is still logged on after {timeout_s:g} s")
        return self.user(userid)["ended"] or Ending(failed=False, reason="never logged on")

    def boot_watch(self, userid: str) -> BootWatch:
        sources = self.directory.agent_socket(userid), self.logs.console(userid)
        return BootWatch(self.guests[userid], *sources)

    def log_on(self, userid: str) -> None:
        response = self.command(f"XAUTOLOG {userid}")
        # A guest's own COMMAND statement or the operator may have been first.
        if response.rc and not self.user(userid)["logged_on"]:
            raise RunError(f"{userid} could not be logged on: {response.text}")

    def _has_booted(self, user: UserSample, watch: BootWatch, timeout_s: float) -> bool:
        userid = user["userid"]
        if user["logged_on"] or self.guests[userid] is GuestKind.BARE_METAL:
            if outcome := watch.outcome(user["cpu_s"]):
                self.boot_outcomes[userid] = outcome
                return True
            if watch.elapsed_s < timeout_s:
                return False
            problem = f"is not ready after {timeout_s:g} s"
        elif user["ended"]:
            problem = f"ended while booting: {user['ended']['reason']}"
        else:
            problem = "is not logged on"
        output = last_lines(self.logs.console(userid), 15) + last_lines(self.logs.user(userid), 4)
        raise RunError(f"{userid} {problem}{output}")
