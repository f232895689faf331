"""The CP process, from the side of the command that starts it."""

import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cpbase.errors import InputError, RunError
from cpsim.system.logs import last_lines
from cpsim.system.waiting import wait_readable

START_S = 120.0
END_S = 20.0


class CpProcess:
    """CP ends when its standard input, the lifeline, closes: so even if we are killed."""

    def __init__(
        self, program: Path, definition: Path, log: Path, inherited: Sequence[int]
    ) -> None:
        self._log = log
        self._locker, cp_end = socket.socketpair()
        with cp_end, log.open("ab") as errors:
            self._process = subprocess.Popen(
                [program, definition, "--lifeline"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd="/",
                umask=0o077,
                pass_fds=[*inherited, cp_end.fileno()],
                # Ctrl-C goes to us alone, and we end things in order.
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._lifeline, self._output = self._process.stdin, self._process.stdout
        self._released = False
        self.pid = self._process.pid

    def wait_listening(self) -> None:
        if not wait_readable(self._output.fileno(), START_S):
            raise RunError(f"CP did not start within {START_S:g} s{last_lines(self._log)}")
        if self._output.readline().strip() == b"ready":
            return
        if self._process.wait() == InputError.exit_status:
            raise InputError(f"CP refused the system:{last_lines(self._log)}")
        raise RunError(self.obituary())

    def release(self) -> None:
        """Lets CP outlive us.

        Our end of the lifeline is sent to a socket that CP holds and never reads. There it stays
        open for as long as CP lives.
        """
        socket.send_fds(self._locker, [b"."], [self._lifeline.fileno()])
        self._released = True

    def close(self) -> None:
        """Ends CP and with it every user, unless it was released."""
        for end in (self._lifeline, self._locker):
            end.close()
        try:
            if not self._released:
                self._process.wait(END_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        finally:
            self._output.close()

    def obituary(self) -> str:
        """Says what became of a CP that stopped answering."""
        try:
            status = self._process.wait(2.0)
        except subprocess.TimeoutExpired:
            return f"CP stopped answering{last_lines(self._log)}"
        if status == 0:
            return "CP was shut down while this command was using it"
        how = f"ended with status {status}"
        if status < 0:
            how = f"was killed by {signal.Signals(-status).name}"
        return f"CP {how}, and every guest has ended with it{last_lines(self._log)}"
