"""`cpsim setup --export` and `--import`."""

import io
import json
import os
import re
import tarfile

import pytest

from cpsim.build.products import parts
from tests.support import tool

OVERRIDES = [part.variable for part in parts().values()]
PLAIN = {name: value for name, value in os.environ.items() if name not in OVERRIDES}
GLIBC = {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}


@pytest.fixture(scope="module")
def bundle(cpsim, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "class room.tar.gz"
    done = cpsim("setup", "--export", path, env=PLAIN, timeout=None)
    assert done.returncode == 0, done.stderr
    return path


@pytest.fixture
def elsewhere(cpsim, tmp_path):
    """cpsim as on another machine."""
    environment = PLAIN | {"CPSIM_CACHE": str(tmp_path / "cache")}
    return lambda *arguments, **options: cpsim(*arguments, env=environment, **options)


def rewritten(bundle, path, change):
    """`change(name, data)` gives the new name and data of each member."""
    with tarfile.open(bundle) as old, tarfile.open(path, "w:gz", compresslevel=0) as new:
        for member in old:
            member.name, data = change(member.name, old.extractfile(member).read())
            member.size, member.pax_headers = len(data), {}
            new.addfile(member, io.BytesIO(data))
    return path


def in_manifest(**fields):
    def change(name, data):
        is_manifest = name == "manifest.json"
        return name, json.dumps(json.loads(data) | fields).encode() if is_manifest else data

    return change


@pytest.mark.guests
def test_an_imported_emulator_boots_without_a_build(bundle, elsewhere, tmp_path):
    assert elsewhere("setup", "--import", bundle).returncode == 0
    booted = elsewhere("ipl", input="echo $((6 * 7))th; poweroff\n")
    assert "42th" in booted.stdout
    assert not (tmp_path / "cache/work").exists()
    assert elsewhere("setup", "--import", bundle).returncode == 0


def test_it_asks_the_host_for_nothing_but_glibc_2_28(bundle, tmp_path):
    tool("tar", "-xf", bundle, "-C", tmp_path)
    programs = [*tmp_path.glob("qemu.*/*"), *tmp_path.glob("cpsim.*/*")]
    assert {"qemu-system-s390x", "cpsim-cp", "libglib-2.0.so.0"} <= {path.name for path in programs}
    for program in programs:
        text = tool("readelf", "-dV", program, capture_output=True, text=True).stdout
        absent = {
            n for n in re.findall(r"library: \[(.*)\]", text) if not program.with_name(n).exists()
        }
        assert {name.split(".")[0] for name in absent} <= GLIBC, program
        assert re.findall(r"path: \[(.*)\]", text) == ["$ORIGIN"], program
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))) <= 28, program


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda name, data: (name, data[::-1] if "/kernel" in name else data), "kernel fails its"),
        (lambda name, data: (name.replace("firmware.", "../"), data), "not as its manifest says"),
        (lambda name, data: ("notes.txt", data), "is not a cpsim bundle"),
        (in_manifest(products={}), "Install the same cpsim"),
        (in_manifest(format=2), "format"),
    ],
)
def test_a_changed_bundle_is_refused_whole(bundle, elsewhere, tmp_path, change, cause):
    done = elsewhere("setup", "--import", rewritten(bundle, tmp_path / "changed", change))
    assert done.returncode == 2
    assert cause in done.stderr
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["locks"]


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_bundle_cut_short_is_refused(bundle, elsewhere, tmp_path, share):
    data = bundle.read_bytes()
    (tmp_path / "cut").write_bytes(data[: int(share * len(data))])
    done = elsewhere("setup", "--import", tmp_path / "cut")
    assert done.returncode == 2
    assert "damaged" in done.stderr
    assert not (tmp_path / "cache/products").exists()


def test_export_names_a_folder_that_is_missing(bundle, cpsim, tmp_path):
    done = cpsim("setup", "--export", tmp_path / "no/bundle", env=PLAIN)
    assert done.returncode == 2
    assert "cannot write" in done.stderr
