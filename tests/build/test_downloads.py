"""What set-up takes from a mirror, what it refuses, and what it says then."""

import errno
import hashlib
import http.server
import os
import platform
import signal
import socket
import subprocess
import sys
import threading
from functools import partial

import pysequoia
import pytest

from cpbase.errors import RunError
from cpsim.build import debian, mirrors, sources, toolchain
from cpsim.build.cache import Recipe
from cpsim.build.choices import Choices, Origin
from cpsim.build.job import SCRIPTS
from tests.build.archive import FakeArchive
from tests.support import CPSIM, DEADLINE_S, REPOSITORY

pytestmark = pytest.mark.usefixtures("cache", "machine")

FIRMWARE = {f"usr/share/qemu/{sources.FIRMWARE}": b"boot"}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One whose only settings are two mirrors that are folders."""
    (tmp_path / "apt/sources.list.d").mkdir(parents=True)
    monkeypatch.setattr(mirrors, "APT", tmp_path / "apt")
    (tmp_path / "apt/sources.list.d/z.sources").write_text(
        f"URIs: {tmp_path.as_uri()}/current/debian {tmp_path.as_uri()}/old/debian\n"
        "Suites: bookworm\nComponents: main\n"
    )
    monkeypatch.setattr(mirrors, "_CONDA_SETTINGS", ())
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "channel_alias"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """At the second of them."""
    fake = FakeArchive(tmp_path / "old/debian")
    (tmp_path / "key.asc").write_text(str(fake.key.extract_certificate()))
    monkeypatch.setattr(debian, "KEYS", tmp_path / "key.asc")
    fake.publish("trixie", "binary-amd64/Packages", [fake.binary("qemu-system-data", FIRMWARE)])
    return fake


@pytest.fixture
def server(archive):
    """Serves the archive. As a proxy, it serves it for any host."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return super().translate_path(path.partition("/debian")[2])

    handler = partial(Handler, directory=archive.root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as listener:
        threading.Thread(target=listener.serve_forever).start()
        yield f"127.0.0.1:{listener.server_port}"
        listener.shutdown()


@pytest.fixture
def nowhere():
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{never_listening.getsockname()[1]}"


def firmware(mirror=None):
    return (sources.firmware(Choices(mirror)).ensure().directory / sources.FIRMWARE).read_bytes()


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_a_suite_is_taken_from_the_mirror_that_has_it(archive):
    assert firmware() == b"boot"


def test_a_suite_is_followed_into_the_mirrors_archive(archive, tmp_path):
    (tmp_path / "old/debian-archive").mkdir()
    (tmp_path / "old/debian").rename(tmp_path / "old/debian-archive/debian")
    assert firmware() == b"boot"


def test_a_machine_with_no_mirror_is_asked_for_one():
    (mirrors.APT / "sources.list.d/z.sources").unlink()
    with pytest.raises(RunError, match=r"no mirror for trixie.*--mirror URL"):
        firmware()


@pytest.mark.parametrize(
    ("path", "at", "cause"),
    [
        ("dists/trixie/InRelease", 90, "not signed by Debian"),
        ("dists/trixie/main/binary-amd64/Packages.xz", 40, "Packages.xz .* fails its checksum"),
        ("pool/qemu-system-data_1.deb", -1, "deb .* fails its checksum"),
    ],
)
def test_a_changed_byte_is_refused_and_the_next_run_goes_on(archive, path, at, cause):
    flip(archive.root / path, at)
    with pytest.raises(RunError, match=f"(?s){cause}.*--mirror"):
        firmware(archive.url)
    flip(archive.root / path, at)
    assert firmware(archive.url) == b"boot"


def test_a_download_that_was_changed_in_the_cache_is_fetched_again(archive, cache):
    firmware()
    flip(next(cache.glob("downloads/*.deb")), -20)
    (sources.firmware(Choices()).directory / "product.json").unlink()
    assert firmware() == b"boot"


def test_only_debians_keys_count(archive, monkeypatch):
    monkeypatch.setattr(debian, "KEYS", SCRIPTS / "debian-keys.asc")
    with pytest.raises(RunError, match="not signed by Debian"):
        firmware()
    # The archive keys of Debian 12 and 13, as `gpg --show-keys` gives them from Debian's keyring.
    assert {
        "b8b80b5b623eab6ad8775c45b7c5d7d6350947f8",
        "04b54c3cdca79751b16bc6b5225629df75b188bd",
    } <= {key.fingerprint for key in pysequoia.Cert.split_file(str(debian.KEYS))}


def test_another_suites_index_is_refused(archive):
    archive.publish("trixie", "binary-amd64/Packages", [], signed_as="buster")
    with pytest.raises(RunError, match="another suite's index"):
        firmware()


def test_the_newest_release_of_the_series_is_taken_and_checked(archive):
    versions = "1:10.0.2-1", "1:10.0.13-1", "1:10.1.0-1", "1:10.01-1"
    archive.publish(
        "sid", "source/Sources", [archive.source("qemu", v, v.encode()) for v in versions]
    )
    recipe = sources.qemu_source(Choices(qemu=Origin(suite="sid")))
    flip(archive.root / "pool/qemu_10.0.13-1.orig.tar.xz", 0)
    with pytest.raises(RunError, match=r"(?s)fails its checksum.*--qemu-source"):
        recipe.ensure()
    flip(archive.root / "pool/qemu_10.0.13-1.orig.tar.xz", 0)
    assert (recipe.ensure().directory / sources.TARBALL).read_bytes() == b"1:10.0.13-1"


def test_a_package_brings_what_it_needs_and_no_more(archive):
    entries = [
        archive.binary("web", Depends="awk, api-5, lib:any (>= 2) | other", Recommends="other"),
        archive.binary("lib", Provides="api-5 (= 1)", **{"Pre-Depends": "web, base | other"}),
        archive.binary("gawk", Provides="awk"),
        archive.binary("mawk", Provides="nawk, awk", Priority="required"),
        *map(archive.binary, ("base", "other")),
    ]
    archive.publish(debian.GUEST_SUITE, "binary-s390x/Packages", entries)

    def build(job):
        return sources.unpack_system(job, Choices(), "s390x", ["web"], "out")

    assert Recipe("web", "Fetching", [], build).ensure().files == ("base", "lib", "mawk", "web")


def test_no_network_is_one_message_without_the_password(nowhere, capsys):
    with pytest.raises(RunError, match=f"{nowhere} cannot be reached\nCheck the network") as error:
        firmware(f"http://me:secret@{nowhere}/debian")
    assert "secret" not in str(error.value) and str(error.value).count(nowhere) == 1
    assert nowhere not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "sources.list",
            "# deb {dead} trixie main\ndeb [ arch=amd64 ] {url} bookworm main contrib",
        ),
        (
            "sources.list.d/a.sources",
            "Types: deb\n# no\nURIs: {url}\nSuites: sid\nComponents: main",
        ),
        ("sources.list", "deb mirror+file:{list} bookworm main"),
    ],
)
def test_apts_mirror_comes_first(server, tmp_path, name, text):
    url = f"http://{server}/debian"
    (tmp_path / "list").write_text(f"# mirrors\n{url}\tpriority:1\n")
    (mirrors.APT / name).write_text(text.format(url=url, dead="file:/no", list=tmp_path / "list"))
    (mirrors.APT / "sources.list.d/0.list").write_text("deb file:/ubuntu noble main\n")
    assert mirrors.debian_mirrors("trixie", None)[0].url == url
    assert url not in [mirror.url for mirror in mirrors.debian_mirrors("trixie-security", None)]


@pytest.mark.parametrize(
    "setting",
    [
        None,
        'Acquire::http::Proxy "{}";',
        'Acquire {{ ftp {{ Proxy "x"; }};\nhttp {{ Timeout "5"; Proxy "{}"; }}; }};',
    ],
)
def test_a_proxy_is_used(server, nowhere, monkeypatch, setting):
    if setting:
        (mirrors.APT / "apt.conf").write_text(setting.format(f"http://{server}"))
    else:
        monkeypatch.setenv("http_proxy", f"http://{server}")
    assert firmware(f"http://{nowhere}/debian") == b"boot"


def test_no_proxy_overrules_apts_proxy(server, nowhere, monkeypatch):
    (mirrors.APT / "apt.conf").write_text(f'Acquire::http::Proxy "http://{nowhere}";')
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert firmware(f"http://{server}/debian") == b"boot"


def test_passwords_in_settings_stay_private(cpsim, cache, tmp_path):
    Choices("https://me:secret@localhost/debian").save()
    assert (cache / "choices.json").stat().st_mode & 0o077 == 0
    (tmp_path / "condarc").write_text('proxy_servers:\n  https: "http://me:secret@localhost')
    report = cpsim("doctor").stdout
    assert "condarc:2" in report and "secret" not in report


def test_ctrl_c_does_not_wait_for_a_stalled_download(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (tmp_path / "condarc").write_text(
            f"channel_alias: http://127.0.0.1:{silent.getsockname()[1]}"
        )
        with subprocess.Popen([*CPSIM, "tool", "cargo"], stderr=subprocess.PIPE) as fetching:
            silent.settimeout(DEADLINE_S)
            with silent.accept()[0]:
                fetching.send_signal(signal.SIGINT)
                # Less than a download's patience, after which it would end anyway.
                assert fetching.communicate(timeout=50)[1].endswith(b"Interrupted.\n")


@pytest.mark.parametrize(
    "setting",
    [
        "channel_alias: {}",
        "custom_channels:\n  conda-forge: {}/",
        "channels: [defaults, '{}/conda-forge']",
        "mirrored_channels:\n  conda-forge: ['{}/conda-forge']",
    ],
)
def test_a_changed_byte_from_condas_mirror_is_refused(tmp_path, monkeypatch, setting):
    (tmp_path / "condarc").write_text(setting.format(tmp_path.as_uri()))
    (tmp_path / "conda-forge").mkdir()
    (tmp_path / "conda-forge/a-1-0.conda").write_bytes(b"evil")
    pinned = ["a-1-0.conda", 4, hashlib.sha256(b"good").hexdigest()]
    monkeypatch.setattr(toolchain, "_lock", lambda: {"rust": [pinned]})
    with pytest.raises(RunError, match=r"(?s)a-1-0.conda .* fails its checksum.*condarc"):
        toolchain.RUST.ensure()


def test_a_changed_byte_from_pips_index_is_refused(tmp_path):
    lock = (REPOSITORY / "requirements.lock").read_text()
    (tmp_path / "requirements.lock").write_text(lock)
    wheel = "pip-" + lock.partition("\npip==")[2].split()[0] + "-py3-none-any.whl"
    (tmp_path / wheel).write_text("evil")
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/index.html").write_text(f'<a href="../{wheel}">{wheel}</a>')
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as index:
        threading.Thread(target=index.serve_forever, daemon=True).start()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PIP_")} | {
            "PIP_INDEX_URL": f"http://127.0.0.1:{index.server_port}",
            "PIP_CONFIG_FILE": os.devnull,
        }
        argv = sys.executable, SCRIPTS / "make_venv.py"
        done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True)
        index.shutdown()
    assert done.returncode == 1 and "fails its checksum" in done.stderr


@pytest.mark.parametrize(
    ("name", "answer", "shown"),
    [
        ("machine", "aarch64", "aarch64"),
        ("libc_ver", ("glibc", "2.17"), "glibc 2.17"),
        ("libc_ver", ("", ""), "no glibc"),
    ],
)
def test_an_unsupported_host_is_told_of_the_container(monkeypatch, name, answer, shown):
    monkeypatch.setattr(platform, name, lambda: answer)
    with pytest.raises(RunError, match=f"this is .*{shown}.*Containerfile"):
        toolchain.C.ensure()


def in_python(job):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("build", [in_python, lambda job: job.run("cp", __file__, "/dev/full")])
def test_a_full_disk_is_named(cache, build):
    with pytest.raises(RunError, match=f"the disk that holds {cache} is full. Make room"):
        Recipe("thing", "Making a thing", [], build).ensure()
