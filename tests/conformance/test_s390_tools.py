"""Unmodified s390-tools in real guests: vmcp, lscss and hyptop."""

import re

import pytest

from tests.support import eventually, linux, small_system

pytestmark = pytest.mark.guests


@pytest.fixture(scope="module")
def system(boot_shared):
    return boot_shared(
        small_system(linux("GENERAL", 96), linux("ADMIN", 128, classes="BG", cpus=2))
    )


def vmcp(system, userid, *arguments):
    done = system.execute(userid, ["vmcp", *arguments])
    return done.status, done.stdout.decode(), done.stderr.decode()


def hyptop(system, userid):
    """Each guest's CPUs, processor seconds, and resident and defined KiB."""
    fields = "#,C:s,u:kib,a:kib"
    table = system.shell(userid, f"hyptop --batch_mode --iterations 1 --fields '{fields}'")
    rows = re.findall(r"^([A-Z]+) +(\d+) +([\d.]+) +(\d+) +(\d+)", table, re.MULTILINE)
    return {name: [float(figure) for figure in figures] for name, *figures in rows}


@pytest.mark.parametrize("command", ["q memassist", "q names", "q stor", "q cplevel", "help"])
def test_vmcp_answers_as_the_control_socket_does(system, command):
    response = system.command(command, "GENERAL")
    assert vmcp(system, "GENERAL", command) == (0, "".join(f"{x}\n" for x in response.lines), "")


def test_vmcp_has_the_guests_classes(system):
    status, output, error = vmcp(system, "GENERAL", "force admin")
    assert (status, output) == (1, "HCPCMD001E Unknown CP command: FORCE\n")
    assert "#1" in error
    assert vmcp(system, "GENERAL", "ind user admin")[0] == 1
    assert vmcp(system, "ADMIN", "ind user general")[1].startswith(
        "USERID=GENERAL  MACH=ESA STOR=96M"
    )


def test_vmcp_reports_a_response_that_does_not_fit(system):
    assert system.command("CPSIM TRACE GENERAL ON").rc == 0
    system.shell("GENERAL", "dd if=/dev/zero of=/tmp/pages bs=1M count=2; rm /tmp/pages")
    status, output, _ = vmcp(system, "GENERAL", "--buffer=4k", "cpsim trace *")
    system.command("CPSIM TRACE GENERAL OFF")
    assert status == 2
    assert re.search(r" [SUV][rpz] -> [SUV][rpz] [A-Z0-9]+\n\0*$", output)


def test_the_kernel_shows_cps_level(system):
    assert "z/VM Version 5 Release 4" in system.shell("GENERAL", "cat /proc/service_levels")


def test_lscss_lists_the_devices(system):
    devices = re.findall(
        r"^0\.0\.(\w{4}) .* 3832/(\w\w) yes", system.shell("GENERAL", "lscss"), re.M
    )
    assert devices == [("0100", "02"), ("0600", "01")]


def test_hyptop_shows_class_g_only_itself(system):
    assert list(hyptop(system, "GENERAL")) == ["GENERAL"]


def test_hyptop_shows_class_b_every_guests_cpu_and_memory(system):
    before = system.user("GENERAL")["cpu_s"]
    guests = hyptop(system, "ADMIN")
    assert (guests["ADMIN"][0], guests["ADMIN"][3]) == (2, 128 * 1024)
    assert guests["ADMIN"][1] > 0
    cpus, seconds, _, defined_kib = guests["GENERAL"]
    assert (cpus, defined_kib) == (1, 96 * 1024)
    assert before - 1 <= seconds <= system.user("GENERAL")["cpu_s"] + 1
    eventually(
        lambda: (
            hyptop(system, "ADMIN")["GENERAL"][2] == 4 * system.user("GENERAL")["resident_pages"]
        )
    )
