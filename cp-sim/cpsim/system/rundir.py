"""Each system's private directory of sockets and state.

A system is alive while somebody holds the lock on its directory. CP inherits that lock, so the
kernel releases it however the system ends, and an unlocked directory is stale.
"""

import os
import re
import shutil
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from cpbase.errors import InputError
from cpbase.locks import locked
from cpsim.system.waiting import wait_until

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,31}")
# A socket address holds 107 bytes, of which "/NAME/USERID.console" may take 50.
MAX_ROOT_BYTES = 57
# A system that was killed a moment ago may still be ending.
ENDING_S = 3.0


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.control_socket = path / "cp.socket"
        self.definition = path / "definition.json"
        self.manifest = path / "manifest.json"
        self.vmrm_settings = path / "vmrm.json"
        # Only if `cpsim up` started the system with workloads.
        self.experiment = path / "experiment.json"
        self.load_lock = path / "load-lock"
        self.ssh = path / "ssh"

    def console_socket(self, userid: str) -> Path:
        return self.path / f"{userid}.console"

    def console_lock(self, userid: str) -> Path:
        return self.path / f"{userid}.lock"

    def agent_socket(self, userid: str) -> Path:
        return self.path / f"{userid}.agent"

    def ssh_socket(self, userid: str) -> Path:
        return self.path / f"{userid}.ssh"

    def http_socket(self, userid: str) -> Path:
        return self.path / f"{userid}.http"


def runtime_root() -> Path:
    """The user's directory of systems, made if need be, and verified to be private."""
    root = _chosen_root()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = root.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise InputError(
            f"{root} must be a directory that belongs to you and has mode 0700, because its "
            "sockets control your guests. Correct that, or set CPSIM_RUNTIME_DIR to another place."
        )
    if not os.environ.get("CPSIM_RUNTIME_DIR"):
        _link_from_session(root)
    return root


def _chosen_root() -> Path:
    if named := os.environ.get("CPSIM_RUNTIME_DIR"):
        root = Path(named).absolute()
        if len(bytes(root)) > MAX_ROOT_BYTES:
            raise InputError(
                f"CPSIM_RUNTIME_DIR is too long for socket addresses. "
                f"Name a directory of at most {MAX_ROOT_BYTES} characters."
            )
        return root
    # Not in XDG_RUNTIME_DIR, which a logout empties while the system runs on.
    return Path(f"/tmp/cpsim-{os.geteuid()}")


def _session_entry() -> Path | None:
    """Where scripts look for the sockets."""
    session = Path(os.environ.get("XDG_RUNTIME_DIR", ""))
    # After su, the variable still names the previous user's directory.
    ours = session.is_absolute() and session.is_dir() and session.stat().st_uid == os.geteuid()
    return session / "cpsim" if ours else None


def _link_from_session(root: Path) -> None:
    if (link := _session_entry()) and not link.is_symlink():
        with suppress(OSError):
            link.rmdir()
        with suppress(OSError):
            link.symlink_to(root)


def run_directory(name: str) -> RunDirectory:
    if not NAME.fullmatch(name):
        raise InputError(
            f"--system: {name!r} is not a system name. Use up to 32 letters, digits, "
            "'.', '_' and '-', starting with a letter or digit."
        )
    return RunDirectory(runtime_root() / name)


def sweep() -> list[str]:
    """Removes what dead systems left behind, and returns the names of the live ones."""
    root = runtime_root()
    with locked(root):
        return _sweep(root)


def wait_gone(directory: RunDirectory, timeout_s: float) -> bool:
    """Removes the directory as soon as the last process of its system has ended."""
    return wait_until(lambda: directory.path.name not in sweep(), timeout_s)


def claim(directory: RunDirectory, held: ExitStack) -> int:
    """Makes the directory, and returns the descriptor of its lock, which `held` closes."""
    name = directory.path.name
    wait_gone(directory, ENDING_S)
    with locked(directory.path.parent):
        if name in _sweep(directory.path.parent):
            raise InputError(
                f"system {name} is already running. Stop it with `cpsim down --system {name}`, "
                "or give the new one another name with --system."
            )
        directory.path.mkdir(mode=0o700)
        (directory.path / ".cpsim").touch()
        return held.enter_context(locked(directory.path))


def _sweep(root: Path) -> list[str]:
    live = []
    # The marker keeps us from deleting other things if CPSIM_RUNTIME_DIR names a shared place.
    for marker in sorted(root.glob("*/.cpsim")):
        try:
            with locked(marker.parent, if_held=BlockingIOError()):
                shutil.rmtree(marker.parent)
        except BlockingIOError:
            live.append(marker.parent.name)
    return live
