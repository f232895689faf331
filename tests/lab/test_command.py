"""`cpsim lab`."""

import os
import re
import signal
import socket
import subprocess
import sys
import zipfile
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from tests.support import CPSIM, REPOSITORY

BUILD_S = 1800


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.stat().st_size for path in paths}


def test_it_writes_at_most_25_mib_and_replaces_only_its_own(cpsim, tmp_path):
    (tmp_path / "syllabus.html").write_text("mine")
    assert cpsim("lab", "--out", tmp_path, timeout=BUILD_S).returncode == 0
    written = files_in(tmp_path)
    assert "lab-files/model.wasm" in written and sum(written.values()) <= 25 << 20
    (tmp_path / "lab-files/older.js").touch()
    assert cpsim("lab", "--out", tmp_path).returncode == 0
    assert files_in(tmp_path) == written and "syllabus.html" in written


@pytest.mark.parametrize("name", ["index.html", "lab-files"])
def test_another_sites_files_are_left_alone(cpsim, tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = cpsim("lab", "--out", tmp_path)
    assert done.returncode == 2 and f"{name} is not part of a lab" in done.stderr
    assert files_in(tmp_path) == {name: 4}


def test_it_serves_on_loopback_until_interrupted(cpsim):
    with subprocess.Popen([*CPSIM, "lab", "--port=0"], stdout=subprocess.PIPE, text=True) as lab:
        try:
            address = re.search(r"http://\S+", lab.stdout.readline())[0]
            (listening,) = (each.laddr for each in psutil.Process(lab.pid).net_connections())
            assert listening.ip == "127.0.0.1"
            assert b"cpsim lab" in build_opener(ProxyHandler({})).open(address).read()
        finally:
            lab.send_signal(signal.SIGINT)
    assert lab.returncode == 0


def test_a_port_that_is_taken_is_named(cpsim):
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = cpsim("lab", "--port", other.getsockname()[1], timeout=BUILD_S)
    assert done.returncode == 2 and "name another with --port" in done.stderr


@pytest.mark.parametrize("is_cold", [False, pytest.param(True, marks=pytest.mark.long)])
def test_an_installed_cpsim_makes_the_same_lab(cpsim, tmp_path, is_cold):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "installed")
    assert cpsim("lab", "--out", tmp_path / "ours", timeout=BUILD_S).returncode == 0
    env = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    env |= {"CPSIM_CACHE": str(tmp_path / "cache")} if is_cold else {}
    done = cpsim("lab", "--out", "theirs", cwd=tmp_path, env=env, timeout=BUILD_S)
    assert done.returncode == 0, done.stderr
    # With the same inputs, it finds the checkout's in the cache.
    assert ("Putting the lab together" in done.stderr) == is_cold
    assert files_in(tmp_path / "theirs").keys() == files_in(tmp_path / "ours").keys()
