"""Fixtures that own systems: they keep them from the user's, stop them, and show their logs."""

import ctypes
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from cpsim.build import toolchain
from cpsim.system import start, stop
from cpsim.system.logs import last_lines
from cpsim.system.rundir import sweep

pytest.register_assert_rewrite("tests.support")

from tests.support import CPSIM  # noqa: E402

LOG_DIRECTORIES = []


def pytest_configure():
    # The wheels of pandas expect this library, which a bare host lacks.
    try:
        ctypes.CDLL("libstdc++.so.6")
    except OSError:
        ctypes.CDLL(toolchain.RUNTIME.ensure() / "lib/libstdc++.so.6")
    # A shell's background job ignores SIGINT. Children would inherit that, but not a handler.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def private_systems(tmp_path_factory):
    """Tests get system names and blank minidisks of their own, and leave none running."""
    # pytest's own temporary paths are too long for socket addresses.
    with (
        tempfile.TemporaryDirectory(prefix="cpsim-test-", dir="/tmp") as runtime,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("CPSIM_RUNTIME_DIR", runtime)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield Path(runtime)
        for name in sweep():
            stop(name)


@pytest.fixture(scope="module", autouse=True)
def log_root(tmp_path_factory):
    """Where this module's systems log. pytest keeps the directory for a few sessions."""
    root = tmp_path_factory.mktemp("logs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPSIM_LOG_DIR", str(root))
        yield root


def booter(log_root):
    with ExitStack() as systems:

        def boot(spec, **options):
            options.setdefault("log_directory", Path(tempfile.mkdtemp(dir=log_root)))
            LOG_DIRECTORIES.append(options["log_directory"])
            systems.callback(LOG_DIRECTORIES.remove, options["log_directory"])
            return systems.enter_context(start(spec, **options))

        yield boot


@pytest.fixture
def boot(log_root):
    """`boot(spec)` gives a system with its guests ready, which ends with the test."""
    yield from booter(log_root)


@pytest.fixture(scope="module")
def boot_shared(log_root):
    """Like `boot`, for a fixture that the tests of a module share."""
    yield from booter(log_root)


@pytest.fixture(scope="session")
def cpsim():
    """`cpsim(*arguments)` runs the command line, and gives the completed process."""

    def run(*arguments, **options):
        defaults = {"capture_output": True, "text": True, "timeout": 600}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        return subprocess.run([*CPSIM, *map(str, arguments)], check=False, **(defaults | options))

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for log in sorted(log for directory in LOG_DIRECTORIES for log in directory.glob("*.log")):
            if tail := last_lines(log, 25):
                report.sections.append((str(log), tail))
    return report
