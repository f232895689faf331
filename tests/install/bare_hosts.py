"""`make install-test`: cpsim as a new user meets it, on Debian trees that have next to nothing.

Each tree is Debian's essential packages and the few named here, unpacked. It has no apt, and is
read-only. The user has an ordinary id and no privilege, and only their home and /tmp can change.
The tests build on each other, in order. They take what is committed.
"""

import os
import shutil
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from pip._internal.commands import create_command

from cpsim.build.cache import Recipe
from cpsim.build.choices import Choices
from cpsim.build.debian import Archive
from cpsim.build.toolchain import CHECKS
from tests.support import REPOSITORY

TO_RUN = ("python3", "ca-certificates")
TO_BUILD = (*TO_RUN, "make", "git")
CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"
# How this machine reaches the network.
SETTINGS = ("/etc/resolv.conf", "/etc/hosts", "/etc/pip.conf", "/etc/apt")
INDEX = create_command("install").parse_args([])[0].index_url
HOME = "/home/user"


def bare_tree(suite, packages):
    def build(job):
        def unpack(index):
            tree = job.fresh("out/tree")
            for name in ("bin", "lib", "lib64", "sbin"):
                (tree / "usr" / name).mkdir(parents=True)
                (tree / name).symlink_to(f"usr/{name}")
            wanted = [*index.matching("Essential: yes"), *packages]
            return index.unpack(index.with_dependencies(wanted), tree)

        Archive([suite], "amd64", Choices.load().mirror).fetch(job, unpack)
        # What the packages' scripts would have done, and places to mount on.
        tree = job.out / "tree"
        (tree / "usr/bin/awk").symlink_to("mawk")
        (tree / "etc/passwd").write_text(f"user:x:1000:1000::{HOME}:/bin/sh\n")
        (tree / "etc/group").write_text("user:x:1000:\n")
        for folder in (HOME[1:], "mnt", "etc/apt"):
            (tree / folder).mkdir(parents=True, exist_ok=True)
        for file in (CERTIFICATES, "etc/resolv.conf", "etc/hosts", "etc/pip.conf"):
            (tree / file).touch()
        (tree / "usr/lib/ssl/cert.pem").unlink(missing_ok=True)
        (tree / "usr/lib/ssl/cert.pem").symlink_to(f"/{CERTIFICATES}")
        return {}

    recipe = Recipe(f"bare-{suite}", f"Making a bare {suite}", packages, build)
    return recipe.ensure().directory / "tree"


@dataclass
class Host:
    tree: Path
    home: Path
    shared: Path

    def run(self, script, network=True):
        proxies = {name: value for name, value in os.environ.items() if "proxy" in name.lower()}
        argv = [
            *(CHECKS.ensure() / "bin/bwrap", "--die-with-parent", "--unshare-pid"),
            *("--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
            *([] if network else ["--unshare-net"]),
            *("--ro-bind", self.tree, "/", "--proc", "/proc", "--dev", "/dev"),
            *("--ro-bind", "/sys", "/sys", "--bind", self.home.with_suffix(".tmp"), "/tmp"),
            *("--bind", self.home, HOME, "--bind", self.shared, "/mnt", "--chdir", HOME),
            *("--ro-bind", ssl.get_default_verify_paths().cafile, f"/{CERTIFICATES}"),
            *(word for path in SETTINGS for word in ("--ro-bind-try", path, path)),
            *("sh", "-ec", script),
        ]
        started = time.monotonic()
        environment = proxies | {"HOME": HOME, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        environment["PIP_INDEX_URL"] = INDEX
        subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, check=True)
        print(f"{time.monotonic() - started:.0f} s for: {script}", flush=True)

    def own_files(self):
        return {str(path.relative_to(self.home)) for path in self.home.glob("*")} | {
            str(path.relative_to(self.home)) for path in self.home.glob(".cache/*")
        }


@pytest.fixture(scope="module")
def place():
    """It stays after a failure, so that `TESTS='-k NAME'` can go on from there."""
    place = REPOSITORY / "build/install-test"
    (place / "shared").mkdir(parents=True, exist_ok=True)
    shutil.rmtree(place / "shared/cpsim.git", ignore_errors=True)
    clone = "git", "clone", "--quiet", "--bare", "--no-hardlinks"
    subprocess.run([*clone, REPOSITORY, place / "shared/cpsim.git"], check=True)
    shutil.copy(next(REPOSITORY.glob("build/wheel/*.whl")), place / "shared")
    return place


def host(place, suite, packages, is_new=False):
    home = place / f"{suite}-{len(packages)}"
    for folder in (home, home.with_suffix(".tmp")):
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
    made = Host(bare_tree(suite, packages), home, place / "shared")
    if is_new:
        made.run("for name in apt apt-get cc cargo pip sudo; do ! command -v $name || exit 1; done")
    return made


def install(where, source):
    """With the pip that `make` fetched, since these Pythons have none."""
    return (
        f"python3 -m venv --clear --without-pip {where}; "
        f"python3 $(echo /mnt/pip*.whl)/pip --python {where} install -q --no-cache-dir {source}"
    )


def test_debian_13_sets_up(place):
    new = host(place, "trixie", TO_BUILD, is_new=True)
    new.run("git clone --quiet /mnt/cpsim.git; make -C cpsim setup")


def test_debian_13_runs_the_demo(place):
    new = host(place, "trixie", TO_BUILD)
    new.run("cd cpsim; git pull --quiet; make demo")
    assert new.own_files() == {"cpsim", ".cache", ".cache/cpsim"}


def test_debian_13_passes_the_tests(place):
    new = host(place, "trixie", TO_BUILD)
    new.run("cd cpsim; git pull --quiet; make test")
    assert new.own_files() == {"cpsim", ".cache", ".cache/cpsim"}


def test_its_bundle_runs_on_debian_12_with_python_alone_and_no_network(place):
    new, old = host(place, "trixie", TO_BUILD), host(place, "bookworm", TO_RUN, is_new=True)
    new.run("cpsim/.venv/bin/cpsim setup --export /mnt/bundle.tar.gz; cp cpsim/.venv/pip*.whl /mnt")
    old.run(install("wheel", "/mnt/cpsim*.whl"))
    old.run("wheel/bin/cpsim setup --import /mnt/bundle.tar.gz", network=False)
    old.run("wheel/bin/cpsim doctor; wheel/bin/cpsim demo --out demo", network=False)
    assert not (old.home / ".cache/cpsim/work").exists()


def test_debian_12_builds_it_all_from_a_wheel(place):
    old = host(place, "bookworm", TO_BUILD, is_new=True)
    old.run(install("wheel", "/mnt/cpsim*.whl") + "; wheel/bin/cpsim setup")
    old.run("wheel/bin/cpsim demo --out demo")


def test_debian_12_runs_the_demo_from_a_git_url(place):
    old = host(place, "bookworm", TO_BUILD)
    old.run(install("url", "git+file:///mnt/cpsim.git") + "; url/bin/cpsim demo --out demo")


def test_debian_12_runs_the_demo_in_a_checkout(place):
    old = host(place, "bookworm", TO_BUILD)
    old.run("rm -rf cpsim; git clone --quiet /mnt/cpsim.git; make -C cpsim demo")
