"""What is refused before anything boots."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.host import host_memory_limit
from cpsim.spec import DiskSpec, GuestSpec
from cpsim.system import rundir, start
from cpsim.system.checks import check_system
from tests.support import linux, small_system, sparse_image

MISSING = Path("/nonexistent/image")


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(rundir, "ENDING_S", 0)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (small_system(storage_bytes=1 << 50), "Lower system.storage"),
        (small_system(xstor_bytes=1 << 50), "system.xstor"),
        (small_system(paging_bytes=1 << 60), "Lower system.paging"),
        (small_system(paging_directory=Path("/dev/shm/not-yet-made")), "system.paging: .* tmpfs"),
        (small_system(linux(mib=16)), "too small for Linux. Raise servers.storage"),
        (small_system(GuestSpec("LINUX01", 100 * MIB + 4096)), "whole number of .* 101M"),
        (small_system(linux(cpus=65)), "servers.cpus"),
        (small_system(linux(cpus=16)), "only 8 of its 16 CPUs"),
        (small_system(*(linux(f"L{n}", 1 << 20) for n in range(200))), "page tables"),
        (small_system(linux(), linux()), "LINUX01 is defined twice"),
        (small_system(linux("VMRMSVM")), "VMRMSVM is defined twice"),
        (small_system(linux("../A")), "not a user id"),
        (small_system(linux(kernel=MISSING)), "LINUX01: kernel: there is no file"),
        (small_system(linux(disks=(DiskSpec(0x201, MISSING),))), "disk 0201: there is no file"),
        (small_system(linux(parameters=("x" * 5000,))), "kernel parameters exceed"),
    ],
)
def test_refusal_names_the_key_and_leaves_nothing(spec, message, private_systems):
    with pytest.raises(InputError, match=message), start(spec, name="refused"):
        pass
    assert not (private_systems / "refused").exists()


def test_each_emulator_counts_against_host_memory():
    nearly_all = host_memory_limit() - 512 * MIB
    check_system(small_system(storage_bytes=nearly_all))
    guests = [linux(f"LINUX{number:02}") for number in range(10)]
    with pytest.raises(InputError, match="page tables of 10 guests"):
        check_system(small_system(*guests, storage_bytes=nearly_all))


def test_an_extent_must_lie_within_its_image(tmp_path):
    image = sparse_image(tmp_path / "volume", 2)
    check_system(small_system(linux(disks=(DiskSpec(0x201, image, MIB, MIB),))))
    with pytest.raises(InputError, match="truncate -s 3145728"):
        check_system(small_system(linux(disks=(DiskSpec(0x201, image, MIB, 2 * MIB),))))


def test_a_name_is_taken_until_its_holder_ends():
    directory = rundir.run_directory("taken")
    with ExitStack() as held:
        rundir.claim(directory, held)
        with pytest.raises(InputError, match="cpsim down --system taken"):
            rundir.claim(directory, held)
    assert "taken" not in rundir.sweep()
    assert not directory.path.exists()


def test_sweeping_spares_what_cpsim_did_not_make(private_systems):
    (private_systems / "notes").mkdir()
    rundir.sweep()
    assert (private_systems / "notes").exists()
    (private_systems / "notes").rmdir()


@pytest.mark.parametrize("name", ["", "..", "a/b", "-x", "x" * 33])
def test_a_bad_system_name_is_refused(name):
    with pytest.raises(InputError, match="--system"):
        rundir.run_directory(name)


@pytest.mark.parametrize("flaw", ["open", "link", "x" * 60])
def test_a_runtime_directory_must_be_private_and_short(flaw, private_systems, monkeypatch):
    root = private_systems / flaw
    if flaw == "link":
        root.symlink_to(private_systems)
    else:
        root.mkdir()
        root.chmod(0o755 if flaw == "open" else 0o700)
    monkeypatch.setenv("CPSIM_RUNTIME_DIR", str(root))
    with pytest.raises(InputError, match="CPSIM_RUNTIME_DIR"):
        rundir.runtime_root()
    root.unlink() if flaw == "link" else root.rmdir()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["cp", "QUERY NAMES"], 1, "cpsim up FILE"),
        (["exec", "LINUX01", "--", "true"], 1, "not running"),
        (["console", "LINUX01"], 1, "not running"),
        (["down"], 0, "not running"),
        (["up", "--engine", "other", "FILE"], 2, "live"),
        (["up", MISSING], 2, str(MISSING)),
    ],
)
def test_commands_without_a_system(cpsim, arguments, status, message):
    done = cpsim(*arguments)
    assert done.returncode == status
    assert message in done.stdout + done.stderr
