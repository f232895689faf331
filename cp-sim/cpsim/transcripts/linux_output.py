"""Reads what Linux prints: /proc/meminfo, `free`, `lsmem` and `hyptop`."""

import re
from pathlib import Path

from cpbase.units import GIB, KIB, MIB, parse_size
from cpsim.transcripts.facts import Fact, Line, LinuxMemory, Snapshot

_MEMINFO = re.compile(r"(?:^|(?<=[\s:]))([A-Z][\w()]{2,24}): +(\d{1,15}) kB$")
_FREE_HEADING = re.compile(r"\btotal +used +free\b.*")
_AMOUNT = re.compile(r"(\d{1,18}(?:[.,]\d{1,3})?)([BKMGT])?i?")
_FREE_UNITS = {"b": 1, "k": KIB, "m": MIB, "g": GIB}
_FREE_COLUMNS = {
    "total": "MemTotal",
    "free": "MemFree",
    "shared": "Shmem",
    "buffers": "Buffers",
    **dict.fromkeys(("cached", "cache", "buff/cache"), "Cached"),
}
_ONLINE = re.compile(r"Total online memory *: *(\d{1,12}(?:\.\d{1,3})? ?[KMGT])")
_PAIR = re.compile(r'"([#\w+]{1,12})" *: *"?([^",{}\[\]]{0,24})')
_USERID = re.compile(r"[A-Z][A-Z0-9$#@_+:-]{0,7}")
_WORD = re.compile(r"[A-Za-z][\w$#-]{0,31}")
_HOST = re.compile(r"@([\w-]{1,32})|^([\w-]{1,32}):[~/]")
MOST_HINTS = 40


class LinuxReader:
    """For one file."""

    def __init__(self, snapshot: Snapshot, path: Path) -> None:
        self._snapshot = snapshot
        self._file_hints = _WORD.findall(" ".join([path.stem, path.parent.name]).replace("-", " "))
        # The latest lines that were no output, such as prompts.
        self._hints: list[str] = []
        self._memory: LinuxMemory | None = None
        self._free_unit: int | None = None
        self._free_columns: list[str] = []
        self._hyptop_columns: list[str] = []
        self._hyptop_units: dict[str, str] = {}
        self._hyptop_system = ""

    def read(self, line: Line) -> bool:
        """Returns whether the line is such output."""
        if self._read_meminfo(line) or self._read_free(line) or self._read_hyptop(line):
            return True
        text = line.text[:200]
        if (online := _ONLINE.search(text)) and self._memory:
            self._memory.fields["Online"] = parse_size(online[1])
            return True
        if command := re.search(r"\bfree\b(?: +-{1,2}\w*?([bkmg]))?[\w -]*$", text):
            self._free_unit = _FREE_UNITS[command[1] or "k"]
        hosts = [name for found in _HOST.findall(text) for name in found if name]
        # In `web01:~ # ssh db01 free` the later name is the one that counts.
        words = [word for word in reversed(_WORD.findall(text)) if word not in hosts]
        self._hints = [*words, *(f"@{host}" for host in hosts), *self._hints][:MOST_HINTS]
        return False

    def _begin(self, line: Line) -> LinuxMemory:
        named = line.text.partition("MemTotal")[0] if "MemTotal" in line.text else ""
        self._memory = LinuxMemory(line, [*_WORD.findall(named), *self._hints, *self._file_hints])
        self._snapshot.memories.append(self._memory)
        self._hints = []
        return self._memory

    def _read_meminfo(self, line: Line) -> bool:
        if not (found := _MEMINFO.search(line.text[-80:])):
            return bool(self._memory and line.text.startswith("HugePages_"))
        if found[1] == "MemTotal":
            self._begin(line)
        if self._memory:
            self._memory.fields[found[1]] = int(found[2]) * KIB
        return self._memory is not None

    def _read_free(self, line: Line) -> bool:
        if heading := _FREE_HEADING.search(line.text[:200]):
            self._free_columns = heading[0].split()
            return True
        label, *cells = line.text.split()
        amounts = [_AMOUNT.fullmatch(cell) for cell in cells]
        if label not in ("Mem:", "Swap:") or not (self._free_columns and cells and all(amounts)):
            return label == "-/+"
        unit = self._free_unit or 1
        sizes = [
            parse_size(each[1].replace(",", ".") + each[2])
            if each[2]
            else int(float(each[1].replace(",", ".")) * unit)
            for each in amounts
            if each
        ]
        if label == "Swap:" and self._memory:
            self._memory.fields["SwapTotal"], self._free_unit = sizes[0], None
        elif label == "Mem:":
            if len(sizes) != len(self._free_columns):
                raise line.fault("this line of `free` does not have the columns of its heading")
            memory = self._begin(line)
            named = zip(self._free_columns, sizes, strict=True)
            memory.fields = {_FREE_COLUMNS[name]: n for name, n in named if name in _FREE_COLUMNS}
            if not self._free_unit and cells[0].isdigit():
                memory.units = (KIB, MIB, GIB, 1)
        return True

    def _read_hyptop(self, line: Line) -> bool:
        if pairs := _PAIR.findall(line.text) if '":' in line.text.replace('" :', '":') else ():
            return self._read_pairs(pairs, line)
        is_csv = line.text.count(",") > 1
        cells = [cell.strip('" ') for cell in line.text.split("," if is_csv else None)]
        if "system" in cells and {"#cpu", "cpu", "memuse", "memmax"} & {*cells}:
            self._hyptop_columns, self._hyptop_units = cells, {}
            if "memmax" not in cells:
                self._snapshot.remarks.append(
                    f"hyptop's table at {line} has no sizes; `hyptop -b -n 1 -f '#,c,u,a'` has"
                )
            return True
        if len(cells) != len(self._hyptop_columns):
            return False
        row = dict(zip(self._hyptop_columns, cells, strict=True))
        if row["system"] == "(str)":
            self._hyptop_units = {name: unit.strip("()") for name, unit in row.items()}
            return True
        return self._read_pairs([("system", row.pop("system")), *row.items()], line)

    def _read_pairs(self, pairs: list[tuple[str, str]], line: Line) -> bool:
        understood = False
        for name, value in pairs:
            if name in ("system", "summary"):
                is_user = name == "system" and _USERID.fullmatch(value) and value != "SUM"
                self._hyptop_system = value if is_user else ""
            elif self._hyptop_system and re.fullmatch(r"\d{1,12}(?:\.\d{1,6})?|-", value):
                understood |= self._note(name, 0.0 if value == "-" else float(value), line)
        return understood

    def _note(self, column: str, number: float, line: Line) -> bool:
        """CSV and JSON name no units, and have hyptop's usual ones."""
        user, unit = self._snapshot.user(self._hyptop_system), self._hyptop_units.get(column)
        multiple = {"KiB": KIB, "MiB": MIB}.get(unit or "", GIB)
        match column:
            case "#cpu":
                user.cpus = Fact(max(1, int(number)), line)
            case "cpu" if unit in (None, "%"):
                user.load = Fact(number / 100, line)
            # CP's own figures are exact, and these are rounded.
            case "memuse":
                user.resident = user.resident or Fact(round(number * multiple), line)
            case "memmax" if number:
                user.size = user.size or Fact(_likely_size(number * multiple, multiple / 100), line)
            case _:
                return False
        return True


def _likely_size(size: float, precision: float) -> int:
    """The roundest size that hyptop would have shown as this, such as 128M for 0.12 GiB."""
    for power in range(40, 19, -1):
        nearest = round(size / 2**power) * 2**power
        if nearest and abs(nearest - size) <= precision:
            return int(nearest)
    return max(1, round(size / MIB)) * MIB
