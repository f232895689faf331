"""OpenSSH's way into a guest: a private socket, and keys that last as long as the system."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from cpbase.errors import InputError, RunError
from cpbase.files import write_whole
from cpbase.locks import locked
from cpsim.build import toolchain
from cpsim.system.manifest import GuestKind
from cpsim.system.running import RunningSystem
from vmrm.control import connect_unix

# OpenSSH's name for whichever guest the options lead to.
HOST = "guest"
GREETING_S = 5.0

# It hands ssh a connection to the socket.
_PROXY = (
    "import socket as s, sys; c = s.socket(s.AF_UNIX); c.connect(sys.argv[1]); "
    "s.send_fds(s.socket(fileno=1), [bytes(1)], [c.fileno()])"
)
_LOGIN = re.compile(r"\w[\w.@-]{0,63}", re.ASCII)
_HOST_KEY = re.compile(r"^(?:ssh|ecdsa)-[\w-]+ [A-Za-z0-9+/=]+", re.MULTILINE)
# linux-guest/kit has sshd look there. The agent's socket is private, so its answer is the truth.
_EXCHANGE_KEYS = """
umask 022; mkdir -p /run/cpsim-keys; key=/run/cpsim-keys/$1
[ "$(cat "$key" 2>/dev/null)" = "$2" ] || { echo "$2" >"$key.$$" && mv "$key.$$" "$key"; }
cat /etc/ssh/ssh_host_*_key.pub
"""


def openssh(program: str) -> str:
    """The host's own knows its users, which a company's directory service may hold."""
    return shutil.which(program) or str(toolchain.SSH.ensure() / "bin" / program)


def options_for(system: RunningSystem, userid: str, login: str) -> list[str]:
    """For ssh and scp. Waits for a guest that is booting."""
    if not _LOGIN.fullmatch(login):
        raise InputError(f"--login: {login!r} is not a user name")
    system.logged_on_guest(userid)
    folder = system.directory.ssh
    folder.mkdir(mode=0o700, exist_ok=True)
    known_hosts = folder / f"{userid.encode().hex()}.hosts"
    has_no_agent = known_hosts.with_suffix(".no-agent")
    _wait_for_sshd(system, userid, has_no_agent.exists())
    proxy = sys.executable, "-IS", "-c", _PROXY, str(system.directory.ssh_socket(userid))
    options = {
        "User": login,
        "ProxyCommand": shlex.join(proxy).replace("%", "%%"),
        "ProxyUseFdpass": "yes",
        "UserKnownHostsFile": _quoted(known_hosts),
        "GlobalKnownHostsFile": os.devnull,
        # Without an agent to ask, the first key that the guest shows is the one to hold it to.
        "StrictHostKeyChecking": "accept-new",
        "UpdateHostKeys": "no",
        "CheckHostIP": "no",
        # The default takes a second under emulation.
        "KexAlgorithms": "^curve25519-sha256",
        "LogLevel": "ERROR",
    }
    if system.has_agent(userid):
        key = _key_in(folder)
        public = key.with_suffix(".pub").read_text().strip()
        answer = system.execute(userid, ["sh", "-c", _EXCHANGE_KEYS, "sh", login, public]).stdout
        host_keys = _HOST_KEY.findall(answer.decode(errors="replace"))
        write_whole(known_hosts, "".join(f"{HOST} {each}\n" for each in host_keys))
        options |= {"StrictHostKeyChecking": "yes", "IdentitiesOnly": "yes"}
        options["IdentityFile"] = _quoted(key)
        has_no_agent.unlink(missing_ok=True)
    else:
        has_no_agent.touch()
    return ["-F", os.devnull, *(f"-o{name}={value}" for name, value in options.items())]


def _wait_for_sshd(system: RunningSystem, userid: str, has_no_agent: bool) -> None:
    """An agent starts after sshd, and it takes seconds to tell that none will."""
    path = system.directory.ssh_socket(userid)
    if has_no_agent and _greets(path):
        return
    system.wait_ready(userid)
    if not _greets(path):
        is_built = system.guests[userid] is GuestKind.BUILT_ROOT
        raise RunError(
            f"{userid} runs no sshd. Use `cpsim exec`, or boot a disk from `cpsim image debian`."
            if is_built
            else f"no sshd answers in {userid}. With `cpsim console`, start one, and have its "
            "network card use DHCP or the address 10.0.2.15/24."
        )


def _greets(path: Path) -> bool:
    """A guest that is short of memory may be slow to, but one without sshd refuses."""
    try:
        with connect_unix(path, GREETING_S) as connection:
            return bool(connection.recv(4))
    except TimeoutError:
        return True
    except OSError:
        return False


def _key_in(folder: Path) -> Path:
    key = folder / "key"
    with locked(folder):
        if not key.with_suffix(".pub").exists():
            key.unlink(missing_ok=True)
            argv = [openssh("ssh-keygen"), "-qt", "ed25519", "-N", "", "-C", "", "-f", str(key)]
            done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode:
                raise RunError(f"ssh-keygen could not make a key: {done.stderr.strip()}")
    return key


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("%", "%%") + '"'
