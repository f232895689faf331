"""Puts a file's description into words for a terminal."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import tomlkit

from cpbase.units import GIB, MIB, format_size
from cpsim.config.describe import Description

_SIZE_KEYS = {
    *("storage", "xstor", "paging", "block", "file_size", "floor", "swap"),
    *("size", "min_size", "step", "buffers", "anonymous", "clean", "dirty", "free"),
}
# Any other key that holds a fraction is a time.
_UNITLESS_KEYS = {
    *("level", "load", "duty", "duty_spread", "alike", "writes", "dirty_limit", "dilation"),
    *("anonymous_busy", "clean_busy", "dirty_busy", "free_busy", "rate", "cpu"),
}


def render(description: Description) -> str:
    return "\n".join(_RENDERERS[description["kind"]](description))


def _experiment(description: Description) -> Iterator[str]:
    """Valid TOML, so the output can start a new experiment."""
    yield "# Experiment, with every default filled in"
    yield ""
    yield tomlkit.dumps(_as_written("", {k: v for k, v in description.items() if k != "kind"}))


def _as_written(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _as_written(k, each) for k, each in value.items() if each not in (None, {})}
    if key in _UNITLESS_KEYS:
        return value
    if isinstance(value, float):
        seconds, unit = (value * 1000, "ms") if value < 1 else (value, "s")
        return f"{seconds:f}".rstrip("0").rstrip(".") + unit
    return format_size(value) if key in _SIZE_KEYS and isinstance(value, int) else value


def _directory(description: Description) -> Iterator[str]:
    users = description["users"]
    yield f"User directory: {sum(user['can_run'] for user in users)} of {len(users)} users can run"
    for user in users:
        yield from _user(user)
    yield from _section("No effect here", description["no_effect"])
    yield from _section("Warnings", description["warnings"])


def _user(user: Description) -> Iterator[str]:
    storage, maximum = format_size(user["storage_bytes"]), format_size(user["max_storage_bytes"])
    yield (
        f"\n{user['userid']:8}  storage {storage}, maximum {maximum}, classes {user['classes']}, "
        f"CPUs {user['cpus']}, MEMASSIST {'on' if user['memassist'] else 'off'}"
    )
    if user["reason"]:
        yield f"  cannot run: {user['reason']}"
    if ipl := user["ipl"]:
        options = (f" {key.upper()} {ipl[key]}" for key in ("loadparm", "parm") if ipl.get(key))
        yield f"  IPL {ipl['target']}{''.join(options)}"
    for disk in user["minidisks"]:
        size = _rounded(disk["size_bytes"]) if disk["size_bytes"] else "to the end"
        place = f" on {disk['volume']}" if disk["volume"] else ""
        cache = "" if disk["cached"] else ", not cached"
        yield f"  {disk['device']} {disk['mode']:2} minidisk, {size}{place}{cache}"
    for link in user["links"]:
        yield f"  {link['device']} {link['mode']:2} link to {link['owner']} {link['owner_device']}"
    yield from (f"  at logon: {command}" for command in user["commands"])
    if user["no_effect"]:
        yield f"  no effect: {', '.join(user['no_effect'])}"


def _rounded(size_bytes: int) -> str:
    """Cylinders make sizes that no large unit divides."""
    if size_bytes >= GIB:
        return f"{size_bytes / GIB:.1f}G"
    return f"{size_bytes / MIB:.1f}M" if size_bytes >= MIB else format_size(size_bytes)


def _system(description: Description) -> Iterator[str]:
    system = description["system"]
    sizes = (f"{key} {format_size(system[key])}" for key in ("storage", "xstor", "paging"))
    yield f"System: {', '.join(sizes)}, mode {description['mode']}"
    guests = {guest["userid"]: guest for guest in description["guests"]}
    for user in description["users"]:
        yield from _user(user)
        if guest := guests.get(user["userid"]):
            yield from _guest(guest)
    groups = [
        f"{g['name']}, {g['workload']}: {' '.join(g['userids'])}" for g in description["groups"]
    ]
    yield from _section("Workloads", groups)
    yield from _section("Notes", description["notes"])


def _guest(guest: Description) -> Iterator[str]:
    yield f"  {'logs on at the start' if guest['logon'] else 'waits for XAUTOLOG'}"
    initrd = f", initrd {guest['initrd']}" if guest["initrd"] else ""
    yield f"  kernel {guest['kernel']}{initrd}, root {guest['root']}"
    yield f"  parameters: {' '.join(guest['parameters'])}"
    for disk in guest["disks"]:
        start = f" from {format_size(disk['offset_bytes'])}" if disk["offset_bytes"] else ""
        access = "writes" if disk["writable"] else "reads"
        what = disk["path"] if disk["medium"] == "image" else f"a {disk['medium'].upper()}"
        yield f"  {disk['device']} {access} {' on '.join([what, *disk['backing']])}{start}"


def _vmrm(description: Description) -> Iterator[str]:
    yield "VMRM CONFIG"
    yield f"  may ask to shrink: {' '.join(description['notify_memory']) or 'nobody'}"
    yield f"  reports to: {description['message_user'] or 'its log only'}"
    yield from _section("No effect, since only memory is managed", description["no_effect"])


def _parm_file(description: Description) -> Iterator[str]:
    yield f"Linux parameters, with CMMA {'on' if description['cmma'] else 'off'}"
    yield from (f"  {parameter}" for parameter in description["parameters"])
    yield from _section("Warnings", description["warnings"])


def _cases(description: Description) -> Iterator[str]:
    yield "Cases for `cpsim sweep --cases`"
    for case in description["cases"]:
        options = [f"--modes {case['modes']}"] if case["modes"] else []
        options += [f"--{name} {value}" for name in ("vary", "set") for value in case[name]]
        yield from _section(case["title"], options or ["the experiment as it stands"])


def _policy(description: Description) -> Iterator[str]:
    yield f"MOM policy: {', '.join(description['files'])}"
    yield f"  sets: {', '.join(description['controls']) or 'nothing'}"
    yield f"  defines: {', '.join(description['functions']) or 'no function'}"
    yield from _settings_and_remarks(description["constants"], description)


def _ksmtuned(description: Description) -> Iterator[str]:
    yield "ksmtuned.conf, with every default filled in"
    yield from _settings_and_remarks(description["settings"], description)


def _cpuplugd(description: Description) -> Iterator[str]:
    yield f"cpuplugd.conf, which reads {', '.join(description['counters']) or 'no counter by name'}"
    yield from _settings_and_remarks(description["settings"], description)


def _settings_and_remarks(settings: Description, description: Description) -> Iterator[str]:
    yield from (f"  {name} = {json.dumps(value)}" for name, value in settings.items())
    if description.get("no_effect"):
        yield f"  no effect: {', '.join(description['no_effect'])}"
    yield from (f"  warning: {warning}" for warning in description["warnings"])


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}:"
        yield from (f"  {line}" for line in lines)


_RENDERERS: dict[str, Callable[[Description], Iterator[str]]] = {
    "experiment": _experiment,
    "directory": _directory,
    "system": _system,
    "vmrm": _vmrm,
    "parm": _parm_file,
    "cases": _cases,
    "policy": _policy,
    "ksmtuned": _ksmtuned,
    "cpuplugd": _cpuplugd,
}
