"""Makes .venv from requirements.lock, on a Python that may have no pip.

usage: make_venv.py [PACKAGE...]    only these and what they need; by default, everything
"""

import configparser
import hashlib
import html
import importlib.util
import os
import re
import shutil
import ssl
import subprocess
import sys
import venv
from pathlib import Path
from urllib import request
from urllib.parse import unquote, urljoin, urlsplit

VENV, LOCK = Path(".venv"), Path("requirements.lock")
PYTHON = VENV / "bin/python"
PIP_SETTINGS = ("/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
QUIETLY = ("--quiet", "--no-cache-dir", "--disable-pip-version-check", "--retries=2")
LEAST_FREE_BYTES = 1 << 30


def pinned(package: str) -> str:
    return str(re.findall(rf"(?m)^{package}==\S+", LOCK.read_text())[0])


def pip_setting(name: str) -> str | None:
    settings = configparser.RawConfigParser()
    settings.read([Path(p).expanduser() for p in PIP_SETTINGS])
    settings.read(os.environ.get("PIP_CONFIG_FILE", ""))
    in_file = settings.get("global", name, fallback=None)
    return os.environ.get(f"PIP_{name}".upper().replace("-", "_"), in_file)


def fetch_pip() -> Path:
    """Debian and Ubuntu put pip in a package of its own, which takes root to install."""
    name = pinned("pip").replace("==", "-") + "-py3-none-any.whl"
    if not (url := pip_setting("index-url")):
        sys.exit(
            "Error: this Python has no pip. Set PIP_INDEX_URL to a package index to fetch it from, "
            "or install python3-venv."
        )
    index = urlsplit(url)
    page = index._replace(netloc=index.netloc.rpartition("@")[2]).geturl().rstrip("/") + "/pip/"
    passwords, proxy = request.HTTPPasswordMgrWithPriorAuth(), pip_setting("proxy")
    if index.username:
        user, password = unquote(index.username), unquote(index.password or "")
        passwords.add_password(None, urljoin(page, "/"), user, password, is_authenticated=True)
    opener = request.build_opener(
        request.HTTPSHandler(context=ssl.create_default_context(cafile=pip_setting("cert"))),
        request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
        request.HTTPBasicAuthHandler(passwords),
    )
    listing = opener.open(page, timeout=60).read().decode()
    if not (link := re.search(rf'href="([^"]*{re.escape(name)})[#"]', listing)):
        sys.exit(f"Error: the Python package index has no {name}.")
    wheel = opener.open(urljoin(page, html.unescape(link[1])), timeout=60).read()
    if hashlib.sha256(wheel).hexdigest() not in LOCK.read_text():
        sys.exit(f"Error: {name} fails its checksum, and was refused.")
    (VENV / name).write_bytes(wheel)
    return VENV / name / "pip"


def install(pip: Path, *arguments: str) -> None:
    done = subprocess.run(
        [PYTHON, pip, "install", *QUIETLY, *arguments], stderr=subprocess.PIPE, text=True
    )
    if done.returncode:
        sys.exit(f"Error: the Python packages could not be installed: {cause(done.stderr)}")


def cause(complaint: str) -> str:
    if "No space left" in complaint:
        return "the disk is full. Make room, and run make again."
    if "DO NOT MATCH THE HASHES" in complaint:
        return f"a download fails its checksum, and was refused.\n{complaint}"
    if "Retrying" in complaint and "No matching distribution" in complaint:
        return "their index cannot be reached. Check the network, or set PIP_INDEX_URL."
    return f"\n{complaint}"


def main(packages: list[str]) -> None:
    if sys.platform != "linux":
        sys.exit("Error: cpsim needs Linux. Use its Containerfile.")
    if not PYTHON.exists():
        venv.create(VENV, clear=True, symlinks=True)
    if shutil.disk_usage(VENV).free < LEAST_FREE_BYTES:
        sys.exit("Error: the checkout's disk is full. Make room, and run make again.")
    print(f"Installing the Python packages into {VENV} ...", file=sys.stderr)
    locked = "--require-hashes", "--constraint", str(LOCK)
    pip = VENV / "bin/pip"
    if not pip.exists() and importlib.util.find_spec("ensurepip"):
        subprocess.run([PYTHON, "-m", "ensurepip", "--default-pip"], capture_output=True)
    # Older ones take no checksums from constraints.
    (VENV / "pip.txt").write_text(re.findall(r"(?m)^pip==.*(?:\n +--.*)*", LOCK.read_text())[0])
    install(pip if pip.exists() else fetch_pip(), "--requirement", str(VENV / "pip.txt"))
    install(pip, *locked, *(map(pinned, packages) if packages else ("--requirement", str(LOCK))))
    install(pip, "--no-deps", "--no-build-isolation", "--editable", ".")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run make again to go on.")
    except OSError as error:
        sys.exit(f"Error: {VENV} could not be made: {error}. Check the network and the disk.")
