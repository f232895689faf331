"""Passwords among kernel parameters are never shown."""

import pytest

from cpsim.passwords import without_passwords


@pytest.mark.parametrize(
    ("parameter", "shown"),
    [
        ("ssh.password=HUSH", "ssh.password=***"),
        ('vncpassword="HUSH HUSH"', "vncpassword=***"),
        ("rootpw=HUSH", "rootpw=***"),
        ("systemd.setenv=DB_PASSWORD=HUSH", "systemd.setenv=DB_PASSWORD=***"),
        ("ks=http://a:HUSH@host/ks?token=HUSH", "ks=http://a:***@host/ks?token=***"),
        ("regcode=HUSH", "regcode=***"),
        ("inst.repo=ftp://bob:HU/S@H@host/x", "inst.repo=ftp://bob:***@host/x"),
        ("install=ftp://bob@example.org:HUSH@host/x", "install=ftp://bob@example.org:***@host/x"),
        ("netroot=iscsi:bob:HUSH:rev:HUSH@192.0.2.1::::q", "netroot=iscsi:bob:***@192.0.2.1::::q"),
    ],
)
def test_a_password_is_hidden(parameter, shown):
    assert without_passwords([parameter]) == [shown]


def test_other_parameters_are_shown_whole():
    parameters = [
        "iommu.passthrough=1",
        "inst.repo=ftp://anonymous@host/x",
        "inst.ks=http://host:8080/ks.cfg",
        "ip=10.0.0.2::10.0.0.1:24:name:enc0:none",
        "vconsole.keymap=us",
        "crashkernel=128M@64M",
    ]
    assert without_passwords(parameters) == parameters
