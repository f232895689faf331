"""Measuring a user directory, from the shell and from Python."""

import fcntl
import json
import os
import struct
import subprocess
import sys

import pandas
import pytest

import cpsim as api
from cpbase.locks import locked
from cpsim.build import ensure_products
from cpsim.config.loading import load_experiment
from cpsim.config.system import plan_system
from cpsim.experiment import engines
from cpsim.system.temporary_disks import with_temporary_disks
from tests.experiment.directory import DIRECTORY, write_site
from tests.support import children, disk_node, sparse_image

QUICK = {"workload.files": 4, "run.measure": "4s"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return write_site(tmp_path)


def test_the_shell_and_python_give_equal_figures(cpsim, site, capfd):
    done = cpsim("compare", site, "--engine=model", "--json", "--out", site.parent / "out")
    before = children(os.getpid())
    result = api.compare(site, engine="model")
    assert capfd.readouterr() == ("", "") and children(os.getpid()) == before
    assert done.returncode == 0 and json.loads(done.stdout) == json.loads(result.to_json())
    assert api.read(site.parent / "out") == result and "SESAME" not in done.stdout
    assert [run.mode for run in result.runs] == ["none", "cmm1", "cmma", "both"]
    for run in result.runs:
        served = {guest.userid: guest.transactions > 0 for guest in run.guests}
        assert served == {"WEB1": True, "WEB2": True, "DB": True, "SPARE": False}
        assert run.overcommit == (128 + 160 + 192 + 128) / 256
    assert [guest.min_mib for guest in result.runs[0].guests] == [128, 160, 192, 128]
    assert not (site.parent / "data").exists()


def test_pandas_takes_the_rows(site):
    result = api.compare(site, ["none", "cmma"], "model")
    runs, groups, series = map(
        pandas.DataFrame, (result.run_rows(), result.group_rows(), result.series_rows())
    )
    assert list(runs.tx_per_s) == [run.tx_per_s for run in result.runs]
    assert list(groups.groupby("mode", sort=False).transactions.sum()) == list(runs.transactions)
    assert set(series.phase) >= {"prime", "measure"} and set(groups.group) > {"web"}


def test_a_bare_directory_gets_the_default_workload_and_can_be_swept(cpsim, site):
    bare = site.with_name("user.direct")
    (run,) = api.run(bare, "cmma", "model", QUICK).runs
    assert [guest.userid for guest in run.guests if guest.transactions] == [
        "WEB1",
        "DB",
        "WEB2",
        "SPARE",
    ]
    sweep = "sweep", bare, "--engine=model", "--set=run.measure=4", "--vary=workload.files=4,8"
    assert cpsim(*sweep, "--out", site.parent / "out").returncode == 0
    bare.write_text(DIRECTORY.replace("IPL CMS", "OPTION NOMEMASSIST"))
    assert "user.direct has changed" in cpsim(*sweep, "--out", site.parent / "out").stderr


def test_groups_bring_their_users_in_and_the_others_get_the_default(site):
    site.with_name("user.direct").write_text("".join(f"USER U{n} X 64M\n" for n in range(12)))
    keys = QUICK | {"groups.late.users": ["U11"], "groups.late.workload.kind": "idle"}
    (run,) = api.run(site.with_name("user.direct"), engine="model", set=keys).runs
    assert [(group.name, len(group.userids)) for group in run.groups] == [
        ("late", 1),
        ("others", 7),
    ]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"groups.web.users": "WBE1"}, "no user WBE1; did you mean WEB1"),
        ({"groups.web.users": "WEB* DB"}, "DB is in group web too"),
        ({"groups.web.users": "TCPIP"}, "TCPIP cannot run: 32M is too small"),
        ({"directory.logon": "WEB1"}, "DB is not in directory.logon"),
        ({"directory.logon": "WEB* DB"}, "groups.rest: no guest is left"),
        ({"servers.count": 3}, "servers.count: the directory decides this"),
        ({"groups.web.kernel": "missing"}, "there is no file"),
        ({"users.web1.parameters": "root=/dev/vdb"}, "WEB1: a workload needs cpsim's root image"),
        ({"system.storage": 512}, "512 has no unit"),
        (["system.storage=1G"], "takes a dictionary"),
    ],
)
def test_bad_input_raises_one_error_that_names_the_cause(site, keys, words):
    with pytest.raises(api.InputError, match=words):
        api.run(site, set=keys)


def test_users_need_a_directory(tmp_path):
    (tmp_path / "plain.toml").write_text("[groups.web]\nusers = 'WEB*'\n")
    with pytest.raises(api.InputError, match=r"plain.toml:2: groups.web.users: this needs a user"):
        api.run(tmp_path / "plain.toml")


def test_a_failed_run_raises_with_what_was_measured(site):
    with pytest.raises(api.RunError, match="no request succeeded") as caught:
        api.run(site, engine="model", set={"workload.timeout": "1us", "run.settle": 0})
    assert caught.value.result.runs[0].timeouts > 0


def test_an_image_that_another_program_writes_is_not_copied(site):
    volume = sparse_image(site.with_name("volume.img"), 16)
    experiment = load_experiment(site, [f"volumes.VOL001={volume}"])
    spec = plan_system(experiment, measured=True).spec
    with locked(volume), pytest.raises(api.InputError, match="is being written"):
        with_temporary_disks(spec).__enter__()
    with volume.open("rb") as as_qemu, pytest.raises(api.InputError, match="is being written"):
        fcntl.fcntl(as_qemu, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 101, 1, 0))
        with_temporary_disks(spec).__enter__()


def test_no_mode_starts_from_other_contents_than_the_first(site):
    def write_meanwhile(text):
        if "none] measuring for" in text:
            os.utime(volume, ns=(1, 1))

    volume = sparse_image(site.with_name("volume.img"), 16)
    keys = QUICK | {"volumes.VOL001": volume}
    with pytest.raises(api.RunError, match=r"cmma: .*volume.img has changed since the first run"):
        api.compare(site, "none,cmma", "model", keys, progress=write_meanwhile)


def test_a_sweep_keeps_no_password(cpsim, site):
    sweep = "sweep", site, "--engine=model", "--out", site.parent / "out"
    assert cpsim(*sweep, "--vary=servers.parameters=secret=a,secret=b").returncode == 2
    assert cpsim(*sweep, "--set=servers.parameters=secret=hush").returncode == 0
    assert not [path for path in site.parent.rglob("*.json") if "hush" in path.read_text()]


def test_importing_cpsim_loads_nothing_else():
    script = "import sys, cpsim; print([m for m in sys.modules if m.startswith(('cp', 'pyd'))])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['cpsim']\n"


@pytest.mark.guests
def test_each_mode_starts_from_the_stored_disks_and_leaves_them_alone(site):
    volume = sparse_image(site.with_name("volume.img"), 16)
    with volume.open("r+b") as image:
        image.seek(11 * 180 * 4096)
        image.write(b"stored")
    stored, own, blank = volume.read_bytes(), disk_node(0x201), disk_node(0x202)
    script = (
        f"[ $(head -c 6 {own}) = stored ]; cmp -n 4096 {blank} /dev/zero; grep -q secret=hush "
        f"/proc/cmdline; for disk in {own} {blank}; do echo spoilt | dd of=$disk conv=fsync; done"
    )
    kernel = site.with_name("my-kernel")
    kernel.write_bytes(ensure_products().kernel.read_bytes())
    keys = QUICK | {
        "volumes.VOL001": volume,
        "groups.database.workload.setup": script,
        "groups.database.kernel": kernel,
        "groups.database.parameters": "secret=hush",
    }
    result = api.compare(site, "none,cmma", set=keys | {"run.settle": 0})
    assert volume.read_bytes() == stored and not (site.parent / "data").exists()
    assert "hush" not in result.runs[0].config.groups["database"].parameters[0]
    for run in result.runs:
        assert [group.transactions > 0 for group in run.groups] == [True, True, False]
        assert "own kernel my-kernel" in run.versions and run.whole_run.errors == 0


def test_each_mode_is_planned_once(site, monkeypatch):
    planned = []

    def counting(experiment, *arguments):
        planned.append(experiment.run.mode.name)
        return plan_system(experiment, *arguments)

    monkeypatch.setattr(engines, "plan_system", counting)
    api.compare(site, "none,cmma", "model", {"run.measure": 2, "run.settle": 0})
    assert planned == ["none", "cmma"]
