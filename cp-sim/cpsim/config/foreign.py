"""Files that lie beside the ones that cpsim reads, and are easily given in their place."""

import re
from collections.abc import Sequence
from pathlib import Path

from cpbase.errors import InputError

_PARAMETERS = "copy its kernel parameters into a parm file, or into `parameters` in a system file"
# A line that gives each away, its name, and what to do.
_KINDS = (
    (
        r".*\b(?:SYSTEM_RESIDENCE|SYSTEM_IDENTIFIER\w*|CP_OWNED)\b",
        "a SYSTEM CONFIG",
        "give the user directory, and set real storage with --set system.storage=SIZE",
    ),
    (
        r"\[defaultboot\]|:menu\w*$|target\s*=\s*/boot|image\s*=\s*/boot/\S+$",
        "a zipl.conf",
        _PARAMETERS,
    ),
    (r"(?:linux|initrd)\s+/\S+$", "a boot loader entry", _PARAMETERS),
    (r"GRUB_\w+=", "GRUB's configuration", _PARAMETERS),
    (r"\S+\s+0x[0-9a-f]{8}$", "an .ins file", "name its kernel, initrd and parm file under [ipl]"),
    (
        r"(?:vm|kernel|net|fs)\.[\w.]+\s+=\s",
        "a sysctl.conf",
        "write each as sysctl.NAME=VALUE in a parm file",
    ),
    (
        r"\S+\s+(?:/\S*|swap|none)\s+(?:ext[234]|xfs|btrfs|swap)\s",
        "an fstab",
        "it belongs on the guest's disk",
    ),
    (r"(?:main-loop|policy-engine)-interval\s*[:=]", "a mom.conf", "give the policy that it names"),
    (
        r"<(?:\?xml|domain\b)",
        "XML, such as a libvirt domain",
        "describe the guests in a user directory",
    ),
    (
        r"address\s+command\b|parse\s+(?:upper\s+)?arg\b|'CP\s+\w+",
        "a REXX EXEC",
        "put CP commands in COMMAND statements",
    ),
)
_SIGNS = [(re.compile(sign, re.IGNORECASE), name, advice) for sign, name, advice in _KINDS]
_CP_RESPONSE = re.compile(
    r"Ready(?:\(\d+\))?;|USERID=\S+\s+MACH=|HCP\w{3,}\d[AEIW] |AVGPROC-|All Frames:|STORAGE = \d"
    r"|.*[#$] (?:sudo )?(?:vmcp|cat|free|hyptop)\b"
)
_ENTRY = re.compile(r"(?:USER|IDENTITY|PROFILE)\s+(?!DSC\b)\S", re.IGNORECASE)


def refuse_foreign_kind(path: Path, statements: Sequence[str]) -> None:
    lines = [line.strip() for line in statements]
    if any(map(_ENTRY.match, lines)):  # A directory may come with the commands that listed it.
        return
    for sign, name, advice in _SIGNS:
        if any(map(sign.match, lines)):
            raise InputError(f"{path}: this is {name}, which cpsim does not read; {advice}")
    if any(map(_CP_RESPONSE.match, lines)):
        raise InputError(
            f"{path}: this is a transcript of commands and their responses, which cpsim does not "
            "read; give the user directory"
        )
