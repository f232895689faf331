"""Where to download from, by the machine's settings for apt and conda."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cpbase.errors import FileError
from cpsim.build.download import Mirror

APT = Path("/etc/apt")
CHANNEL = "conda-forge"

# Not `stable`, which is what other people's archives call theirs.
_DEBIAN_SUITE = re.compile(r"(bullseye|bookworm|trixie|forky|sid)(-\w+)?")
_CONDA_SETTINGS = (
    *("/etc/conda/.condarc", "/etc/conda/condarc", "~/.config/conda/.condarc"),
    *("~/.config/conda/condarc", "~/.conda/.condarc", "~/.conda/condarc", "~/.condarc"),
    "~/.mambarc",
)


def debian_mirrors(suite: str, chosen: str | None) -> list[Mirror]:
    """Security updates have an archive of their own, which a chosen mirror does not replace."""
    is_security = suite.endswith("-security")
    if chosen and not is_security:
        urls = [chosen]
    else:
        urls = [url for url, its in _apt_sources() if its.endswith("-security") == is_security]
    # A mirror that carries Debian's retired suites has them in this folder beside the current ones.
    urls = [url.rstrip("/") for url in urls]
    urls += [re.sub(r"(?<!-archive)/(debian(-security)?)$", r"/debian-archive/\1", u) for u in urls]
    return [Mirror(url, _apt_proxies(url)) for url in dict.fromkeys(urls)]


def conda_mirrors() -> list[Mirror]:
    """As in conda, a mirror takes the place of the channel's own host."""
    from rattler import Channel  # only downloads pay for this import

    settings = _conda_settings()
    bases = (
        (settings.get("custom_channels") or {}).get(CHANNEL),
        os.environ.get("CONDA_CHANNEL_ALIAS") or settings.get("channel_alias"),
    )
    urls = [
        *(settings.get("mirrored_channels") or {}).get(CHANNEL, ()),
        *(url for url in settings.get("channels") or () if url.rstrip("/").endswith(f"/{CHANNEL}")),
        *(f"{base.rstrip('/')}/{CHANNEL}" for base in bases if base),
    ]
    # `true` is conda's own list, for which the machine's stands here.
    certificates = settings.get("ssl_verify")
    if certificates in (True, "truststore"):
        certificates = None
    elif certificates:
        certificates = str(Path(certificates).expanduser())
    proxies = settings.get("proxy_servers") or {}
    return [Mirror(url, proxies, certificates) for url in urls or [Channel(CHANNEL).base_url]]


def _conda_settings() -> dict[str, Any]:
    import yaml

    settings: dict[str, Any] = {}
    for name in (*_CONDA_SETTINGS, os.environ.get("CONDARC", "")):
        if not os.path.isfile(path := os.path.expanduser(name)):  # noqa: PTH111, PTH113
            continue
        try:
            settings |= yaml.safe_load(os.path.expandvars(Path(path).read_text())) or {}
        except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
            # YAML's own message quotes the line, which may have a password.
            mark = getattr(error, "problem_mark", None)
            problem = "conda's settings cannot be read; mend this file, or move it away"
            raise FileError(Path(path), mark and mark.line + 1, problem) from None
    return settings


def _apt_files(*patterns: str) -> Iterator[str]:
    """The text of each file, without its comments."""
    for path in (path for pattern in patterns for path in sorted(APT.glob(pattern))):
        if path.suffix not in ("", ".conf", ".list", ".sources"):
            continue
        with suppress(OSError):  # one that only root may read
            yield re.sub(r"(?m)^[ \t]*(#|//).*\n?", "", path.read_text(errors="replace"))


def _apt_sources() -> Iterator[tuple[str, str]]:
    """The URL and suite of each source that looks like Debian. Its signature decides."""
    from debian.deb822 import Deb822

    sources = [
        (url, suite, components)
        for text in _apt_files("sources.list", "sources.list.d/*.list")
        for url, suite, components in re.findall(
            r"(?m)^\s*deb(?:-src)?\s+(?:\[.*?\]\s*)?(\S+)\s+(\S+)(.*)", text
        )
    ] + [
        (url, suite, entry.get("Components", ""))
        for text in _apt_files("sources.list.d/*.sources")
        for entry in Deb822.iter_paragraphs(text, use_apt_pkg=False)
        if entry.get("Enabled") != "no"
        for url in entry.get("URIs", "").split()
        for suite in entry.get("Suites", "").split()
    ]
    for url, suite, components in sources:
        if not _DEBIAN_SUITE.fullmatch(suite) or "main" not in components.split():
            continue
        if not url.startswith("mirror+file:"):
            yield url, suite
        elif (listing := Path(urlsplit(url).path)).is_file():
            yield from ((each, suite) for each in re.findall(r"(?m)^\w\S+", listing.read_text()))


def _apt_options() -> dict[str, str]:
    """By their whole names, in lower case: `a { b "1"; };` sets `a::b`."""
    options, scope = {}, []
    text = "\n".join(_apt_files("apt.conf.d/*", "apt.conf"))
    for name, value, brace in re.findall(r'([^\s;{}"]*)\s*(?:"(.*?)"|([{}]))', text):
        if brace == "{":
            scope.append(name)
        elif brace:
            del scope[-1:]
        else:
            options["::".join([*scope, name]).lower()] = value
    return options


def _apt_proxies(url: str) -> dict[str, str]:
    parts, options = urlsplit(url), _apt_options()
    for name in (
        f"{parts.scheme}::proxy::{parts.hostname}",
        f"{parts.scheme}::proxy",
        "http::proxy",
    ):
        if proxy := options.get(f"acquire::{name}"):
            return {parts.scheme: "" if proxy in ("DIRECT", "false") else proxy}
    return {}
