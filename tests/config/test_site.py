"""From a directory or system file to the system that starts."""

import pytest

from cpbase.units import GIB, MIB
from cpsim.config.modes import Mode
from tests.support import disk_node, load_system, plan_of, sparse_image

CYLINDER = 180 * 4096
PASTED = """\
USER WEB1 HUSH 1G 4G G
INCLUDE ABSENT
IPL CMS PARM AUTOCR
LINK MAINT 190 190 RR
MDISK 201 3390 100 10 LXVOL1 MR HUSH
"""


@pytest.fixture
def start(write, tmp_path):
    """`start(directory, tables)` gives the system, its guests by id, and the notes as text."""
    sparse_image(tmp_path / "disk.img", 100)

    def load(directory, tables=None, *overrides, mode=None):
        path = write(directory, "user.direct")
        if tables is not None:
            path = write(f'[directory]\nfile = "user.direct"\n{tables}', "site.toml")
        spec, notes = load_system(path, mode and Mode.parse(mode), overrides)
        return spec, {guest.userid: guest for guest in spec.guests}, "\n".join(notes)

    return load


def users(count):
    return "".join(f"USER U{number} PW 128M\n" for number in range(count))


def test_a_pasted_entry_boots_the_built_guest_and_says_so(start):
    spec, guests, notes = start(PASTED + "USER TINY PW 8M\n")
    (guest,) = guests.values()
    assert (guest.kernel, guest.built_root, guest.autolog) == (None, True, True)
    assert (guest.parameters, spec.vmrm) == (("cmma=on",), None)
    assert (spec.storage_bytes, spec.xstor_bytes, spec.paging_bytes) == (512 * MIB, 128 * MIB, GIB)
    assert "WEB1: IPL CMS is not mapped, so cpsim's built Linux guest boots" in notes
    assert "WEB1: no file is mapped for LINK MAINT 0190" in notes
    assert "TINY: cannot run: 8M is too small" in notes
    assert "profile ABSENT" in notes
    assert "HUSH" not in repr(spec) + notes


def test_an_unmapped_minidisk_is_sparse_private_and_never_loses_data(start, tmp_path):
    (disk,) = start(PASTED)[1]["WEB1"].disks
    status = disk.path.stat()
    assert disk.path.is_relative_to(tmp_path / "data")
    assert (status.st_size, status.st_blocks, status.st_mode & 0o77) == (10 * CYLINDER, 0, 0)
    with disk.path.open("r+b") as image:
        image.write(b"kept")
    for cylinders, file_cylinders in ((5, 10), (20, 20)):
        (disk,) = start(PASTED.replace("100 10", f"100 {cylinders}"))[1]["WEB1"].disks
        assert disk.size_bytes == cylinders * CYLINDER
        assert disk.path.stat().st_size == file_cylinders * CYLINDER
        assert disk.path.read_bytes()[:4] == b"kept"


def test_planning_alone_makes_no_file(write, tmp_path):
    assert plan_of(write(PASTED)).spec.guests[0].disks
    assert not (tmp_path / "data").exists()


def test_minidisks_are_extents_of_a_mapped_volume(start, tmp_path):
    directory = PASTED + "MINIOPT NOMDC\nMDISK 202 3390 110 END LXVOL1 RR\n"
    first, last = start(directory, '[volumes]\nlxvol1 = "disk.img"')[1]["WEB1"].disks
    assert first.path == last.path == tmp_path / "disk.img"
    assert (first.offset_bytes, first.size_bytes) == (100 * CYLINDER, 10 * CYLINDER)
    assert last.offset_bytes + last.size_bytes == 100 * MIB
    assert [(disk.writable, disk.cached) for disk in (first, last)] == [
        (True, False),
        (False, True),
    ]


def test_links_are_followed_to_a_mapped_file_and_a_loop_ends(start, tmp_path):
    directory = "USER A PW 1G\nLINK * 2 1 RR\nLINK MAINT 190 2 RR\nLINK A 3 3 RR\n"
    _, guests, notes = start(directory, '[users.MAINT.minidisks]\n0190 = "disk.img"')
    image = tmp_path / "disk.img"
    assert [(disk.device, disk.path) for disk in guests["A"].disks] == [(1, image), (2, image)]
    assert "no file is mapped for LINK A 0003" in notes


def test_overlapping_writable_minidisks_earn_a_warning(start):
    directory = "USER A PW 1G\nMDISK 1 3390 0 10 V MR\nUSER B PW 1G\nMDISK 1 3390 {} 10 V MR\n"
    assert "overlaps" in start(directory.format(9), '[volumes]\nV = "disk.img"')[2]
    assert "overlaps" not in start(directory.format(10), '[volumes]\nV = "disk.img"')[2]


def test_an_ipl_device_maps_to_a_kernel_and_a_user_may_differ(start, write):
    kernel, other = write("k", "vmlinuz"), write("k", "other")
    write("root=/dev/vda1\n", "linux.parm")
    directory = "USER A PW 1G\nIPL 201 PARM QUIET\nUSER B PW 1G\nIPL 0201\n"
    tables = (
        '[ipl.201]\nkernel = "vmlinuz"\nparmfile = "linux.parm"\nparameters = """\na=b\n"""\n'
        '[users.b]\nkernel = "other"\nroot = "built"\n'
    )
    guests = start(directory, tables)[1]
    assert [(g.kernel, g.built_root) for g in guests.values()] == [(kernel, False), (other, True)]
    assert guests["A"].parameters == ("cmma=on", "root=/dev/vda1", "a=b", "quiet")


def test_a_path_in_an_override_starts_at_the_current_folder(start, tmp_path, monkeypatch):
    (tmp_path / "boot").mkdir()
    (tmp_path / "boot" / "vmlinuz").touch()
    monkeypatch.chdir(tmp_path / "boot")
    guests = start(users(1), None, "users.U0.kernel=vmlinuz")[1]
    assert guests["U0"].kernel == tmp_path / "boot" / "vmlinuz"


def test_the_built_guest_keeps_its_own_root(start):
    _, guests, notes = start("USER A PW 1G\nIPL 201 PARM root=/dev/dasda1 quiet\n")
    assert (guests["A"].built_root, guests["A"].parameters) == (True, ("cmma=on", "quiet"))
    assert "ignores the parameters root" in notes


def test_a_guests_cmma_parameter_yields_only_to_a_chosen_mode(start):
    directory = "USER A PW 1G\nIPL 201 PARM cmma=off\n"
    assert start(directory)[1]["A"].parameters == ("cmma=off",)
    assert start(directory, mode="cmma")[1]["A"].parameters == ("cmma=on",)


def test_vmrm_runs_with_a_config_or_a_mode_that_needs_it(start, write):
    write("NOTIFY MEMORY U* NOBODY\nGOAL G VELOCITY CPU 1\n", "vmrm.config")
    spec, _, notes = start(users(1), '[vmrm]\nconfig = "vmrm.config"\nfloor = "0"')
    assert (spec.vmrm.notify, spec.vmrm.floor_bytes) == (("U*", "NOBODY"), 0)
    assert "no effect here: GOAL" in notes
    assert "NOBODY matches no user" in notes
    assert start(users(1), '[vmrm]\nconfig = "vmrm.config"', mode="cmma")[0].vmrm is None
    assert start(users(1), mode="cmm1")[0].vmrm.notify == ("*",)


def test_partitioning_shares_storage_among_those_who_log_on(start):
    guests = start(users(3), None, "system.storage=300M", mode="partition")[1]
    assert {guest.storage_bytes for guest in guests.values()} == {100 * MIB}


def test_a_huge_directory_logs_on_a_few_and_says_little(start, refusal):
    spec, _, notes = start(users(10_000))
    assert (len(spec.guests), sum(guest.autolog for guest in spec.guests)) == (1008, 8)
    assert "only 1000 users can wait, so not U1008, " in notes
    assert len(notes) < 1000
    assert "limit of 256" in refusal(start, users(300), 'logon = ["*"]')


@pytest.mark.parametrize(
    ("logon", "expected"), [("u1*,U2", ["U1", "U2", "U10"]), ('["U3"]', ["U3"]), ("[]", [])]
)
def test_logon_chooses_who_starts(start, logon, expected):
    spec = start(users(11), None, f"directory.logon={logon}")[0]
    assert [guest.userid for guest in spec.guests if guest.autolog] == expected


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ('logon = ["WEB2"]', "site.toml:3: directory.logon: the directory has no user WEB2; did"),
        ('[volumes]\nLXVOL2 = "disk.img"', "site.toml:4: volumes.LXVOL2: the directory has no"),
        ('[volumes]\nLXVOL1 = "absent"', "site.toml:4: volumes.lxvol1: there is no file"),
        ('[volumes]\nLXVOL1 = "small.img"', "user.direct:5: MDISK 0201 of WEB1 ends at"),
        ('[volumes]\nLXVOL1 = "disk.qcow2"', "qemu-img convert"),
        ("[ipl.0201]", "site.toml:3: ipl.0201: the directory has no IPL 0201; it has CMS"),
        ('[ipl.CMS]\nkernal = "k"', "unknown key; did you mean ipl.cms.kernel?"),
        ('[users.WEB1.minidisks]\n202 = "disk.img"', "WEB1 has no MDISK or LINK at 0202"),
        ('[users.WEB1.minidisks]\nroot = "disk.img"', "not a device number"),
    ],
)
def test_a_fault_in_the_system_file_is_refused(start, write, refusal, tables, message):
    write(bytes(4096), "small.img")
    write(b"QFI\xfb" + bytes(4096), "disk.qcow2")
    assert message in refusal(start, PASTED, tables)


def test_a_directory_in_which_nobody_can_run_is_refused_with_reasons(start, refusal):
    assert "A: cannot run: it is NOLOG" in refusal(start, "USER A NOLOG\n")


@pytest.mark.guests
def test_a_guest_gets_the_machine_and_extents_that_its_entry_describes(start, boot, tmp_path):
    directory = (
        "USER WEB1 HUSH 128M 1G G\nIPL 0100 PARM SITE.MARK=7\nCPU 0\nCPU 1\n"
        "MDISK 0100 3390 2 3 LXVOL1 MR\nMDISK 0600 FB-512 1 2049 LXVOL1 RR\n"
    )
    image = tmp_path / "disk.img"
    with image.open("r+b") as file:
        file.seek(512)
        file.write(b"label")
    system = boot(start(directory, '[volumes]\nLXVOL1 = "disk.img"')[0])
    # These are the numbers that the built root disk and the network card would otherwise take.
    writable, read_only = disk_node(0x100), disk_node(0x600)
    assert system.shell("WEB1", "grep -c ^processor /proc/cpuinfo").strip() == "2"
    assert "site.mark=7" in system.shell("WEB1", "cat /proc/cmdline")
    assert system.shell("WEB1", f"head -c 5 {read_only}") == "label"
    assert system.execute("WEB1", ["sh", "-c", f"echo x > {read_only}"]).status != 0
    system.shell("WEB1", f"echo written | dd of={writable} conv=fsync")
    contents = image.read_bytes()
    assert contents[2 * CYLINDER :].startswith(b"written\n")
    assert contents.replace(b"\0", b"") == b"labelwritten\n"
