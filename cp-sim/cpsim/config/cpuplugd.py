"""A cpuplugd.conf. The guest's real daemon runs its rules; this only finds what they lack."""

import re
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import FileError
from cpbase.textfile import read_lines
from cpbase.units import MIB
from cpsim.project import EXAMPLES

USUAL_CONF = EXAMPLES / "cpuplugd.conf"
LONGEST_TEXT = 32_000

_FOR_MEMORY = ("UPDATE", "CMM_MIN", "CMM_MAX", "CMM_INC", "MEMPLUG", "MEMUNPLUG")
_OPTIONAL = ("CMM_DEC", "CPU_MIN", "CPU_MAX", "HOTPLUG", "HOTUNPLUG")
_SETTING = re.compile(r'(\w+)="([ -!#-~]*)"(?:#.*)?')
_NAME = re.compile(r"[A-Za-z_][\w.]*")


@dataclass(frozen=True)
class CpuplugdConf:
    # The settings, in capitals, and the variables.
    values: dict[str, str]

    @property
    def text(self) -> str:
        return "\n".join(f'{name}="{value}"' for name, value in self.values.items())

    @property
    def counters(self) -> list[str]:
        """Those of /proc that a rule reads, by itself or through variables."""
        names = [name for name in self.values if name in (*_FOR_MEMORY, *_OPTIONAL)]
        for name in names:  # It grows.
            names += sorted(set(_NAME.findall(self.values.get(name, ""))).difference(names))
        return sorted(name for name in names if name.startswith(("meminfo.", "vmstat.")))

    @property
    def warnings(self) -> list[str]:
        is_off = self.values["MEMUNPLUG"] == self.values["CMM_MIN"] == "0"
        return ["MEMUNPLUG and CMM_MIN are 0, so cpuplugd never shrinks a guest"] * is_off


def load_cpuplugd_conf(path: Path) -> CpuplugdConf:
    values: dict[str, str] = {}
    for number, line in enumerate(read_lines(path, MIB), start=1):
        # As the daemon does, this drops every blank, and skips a line that sets nothing.
        text = "".join(line.split())
        if text.startswith("#") or "=" not in text:
            continue
        if not (setting := _SETTING.fullmatch(text)):
            raise FileError(path, number, 'write NAME="VALUE" in ASCII, quotes included')
        name, value = setting.groups()
        if name.upper() in (*_FOR_MEMORY, *_OPTIONAL):
            name = name.upper()
        elif name in values:
            raise FileError(path, number, f"{name} is defined twice; remove one")
        values[name] = value
    if missing := [name for name in _FOR_MEMORY if name not in values]:
        problem = f"cpuplugd leaves memory alone without {', '.join(missing)}; add what is missing"
        raise FileError(path, None, problem)
    if len((conf := CpuplugdConf(values)).text) > LONGEST_TEXT:
        raise FileError(path, None, f"its rules have over {LONGEST_TEXT} characters; remove some")
    return conf
