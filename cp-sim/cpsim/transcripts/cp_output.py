"""Reads the responses of CP's commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from cpbase.units import MIB, PAGE_BYTES, SECTOR_BYTES, format_size, parse_size
from cpsim.transcripts.facts import Fact, Line, Snapshot, User

_ID = r"[A-Z0-9$#@_+:-]{1,8}"
_SIZE = r"\d{1,10}[KMGTPE]"
_COUNT = r"\d{1,12}[KMG]?"
_VOLUME = r"(\S{1,6}) +[0-9A-F]{4,5}"
# What was typed, after any prompt and however it was passed to CP.
_COMMAND = re.compile(
    r"(?i)(?:^|[\s'\"])(q(?:u|ue|uer|uery)?|ind(?:i|ic|ica|icat|icate)?|def(?:i|in|ine)?)"
    r"((?: +[\w*$#@-]{1,12}){1,5})['\"]? *$"
)
_FROM_A_GUEST = re.compile(r"(?i)vmcp|\bfor +\S+ +cmd\b|--as\b")
_SPOOL_SIGN = re.compile(r"^\w*(?:SP|S\d\d\b)|\b(?:DUMP|SHARED)\b")
# Before that much, the time of its boot would pass for a guest's load.
_LEAST_CONNECTED_S = 3600


def _pages(count: str) -> int:
    """CP rounds a large count down to 1761K."""
    return (int(count) if count.isdigit() else parse_size(count)) * PAGE_BYTES


@dataclass
class _Table:
    """QUERY ALLOC's, which looks the same for paging and for spool space."""

    line: Line
    # None if its command was not pasted.
    is_paging: bool | None
    looks_like_spool: bool = False
    # By volume and start.
    extents: dict[tuple[str, str], int] = field(default_factory=dict)
    total: Fact[str] | None = None


class CpReader:
    """For one file."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._operands: list[str] = []
        self._is_from_a_guest = False
        self._user: User | None = None
        self._table: _Table | None = None
        self._usable_frames = 0

    def read(self, line: Line) -> bool:
        """Returns whether the line is CP's, or a command to CP."""
        text, understood = line.text.upper(), False
        for pattern, reader in _READERS:
            for found in pattern.finditer(text):
                reader(self, found, line)
                understood = True
        if understood:
            return True
        if text.startswith("READY"):
            self._operands = []
        elif typed := _COMMAND.search(text):
            self.end_table()
            verb = ["DEFINE"] * typed[1].startswith("D")
            self._operands, self._user = verb + typed[2].split(), None
            self._is_from_a_guest = bool(_FROM_A_GUEST.search(text))
            return True
        return False

    def _follows(self, word: str, least: int) -> bool:
        return any(len(each) >= least and word.startswith(each) for each in self._operands)

    def _storage(self, found: re.Match[str], line: Line) -> None:
        fact, rest = Fact(parse_size(found[1]), line), found[2]
        if "CONFIGURED" in rest:
            self._real_storage(fact)
        elif "MAX" in rest or self._follows("VIRTUAL", 1) or self._follows("DEFINE", 6):
            self._snapshot.remarks.append(f"{line} is a user's size, not the system's")
        elif self._is_from_a_guest and self._follows("STORAGE", 2):
            self._snapshot.remarks.append(f"{line} may be the size of the guest that asked")
        else:
            self._snapshot.unsure_storage.append(fact)

    def _real_storage(self, fact: Fact[int]) -> None:
        known = self._snapshot.real_storage
        if known and abs(known.value - fact.value) > known.value / 50:
            raise fact.line.fault(
                f"real storage is {format_size(fact.value)} here, and {format_size(known.value)} "
                f"at {known.line}; import the pastes of one system at a time"
            )
        self._snapshot.real_storage = known or fact

    def _frames(self, found: re.Match[str], line: Line) -> None:
        self._usable_frames = int(found[1])
        self._real_storage(Fact(self._usable_frames * PAGE_BYTES // MIB * MIB, line))

    def _pageable(self, found: re.Match[str], line: Line) -> None:
        if self._usable_frames:
            self._snapshot.cp_storage = Fact(int(found[1]) < self._usable_frames, line)

    def _level(self, found: re.Match[str], line: Line) -> None:
        self._snapshot.level = Fact(7 if (int(found[1]), int(found[2])) >= (6, 3) else 5.4, line)

    def _sign_of_today(self, _: re.Match[str], line: Line) -> None:
        self._snapshot.level_sign = self._snapshot.level_sign or Fact(7, line)

    def _sign_of_xstor(self, _: re.Match[str], line: Line) -> None:
        self._snapshot.level_sign = self._snapshot.level_sign or Fact(5.4, line)

    def _xstor(self, found: re.Match[str], line: Line) -> None:
        self._snapshot.xstor = Fact(parse_size(found[1]), line)
        self._sign_of_xstor(found, line)

    def _cache(self, found: re.Match[str], line: Line) -> None:
        self._snapshot.mdc = Fact(found[1] == "ON", line)

    def _processors(self, found: re.Match[str], line: Line) -> None:
        self._snapshot.processors = Fact(max(1, int(found[1])), line)

    def _processor(self, found: re.Match[str], line: Line) -> None:
        known = self._snapshot.processors
        self._snapshot.processors = Fact(
            known.value + 1 if known and found[1] != "MASTER" else 1, line
        )

    def _name(self, found: re.Match[str], _: Line) -> None:
        if found[1] != "VSM" and not found[1].startswith("LOGN"):
            self._snapshot.user(found[1])

    def _heading(self, found: re.Match[str], _: Line) -> None:
        self._user = self._snapshot.user(found[1])
        self._user.cpus = self._user.load = None

    def _size(self, found: re.Match[str], line: Line) -> None:
        if self._user:
            self._user.size = Fact(parse_size(found[1]), line)

    def _booted(self, found: re.Match[str], _: Line) -> None:
        if self._user:
            self._user.runs_cms = bool(re.fullmatch(r"Z?CMS|GCS|DEV 0[1459]90", found[1]))

    def _user_pages(self, found: re.Match[str], line: Line) -> None:
        if self._user:
            setattr(self._user, _USER_PAGES[found[1]], Fact(_pages(found[2]), line))
            if found[1] == "XSTORE":
                self._sign_of_xstor(found, line)

    def _cpu(self, found: re.Match[str], line: Line) -> None:
        if not (user := self._user):
            return
        user.cpus = Fact(user.cpus.value + 1, user.cpus.line) if user.cpus else Fact(1, line)
        if (
            found[1]
            and (connected_s := 3600 * int(found[1]) + 60 * int(found[2])) >= _LEAST_CONNECTED_S
        ):
            load = (60 * int(found[3]) + int(found[4])) / connected_s
            # Past 99 hours the time of connection no longer fits its field.
            if found[1] != "99":
                user.load = Fact(min(load, 1) + (user.load.value if user.load else 0), line)

    def _hints(self, found: re.Match[str], line: Line) -> None:
        mechanism = {"RELEASED": "cmm1", "UNUSED": "cmma-unused", "ACTIVE": "cmma-unused"}
        self._snapshot.mechanisms.setdefault(mechanism.get(found[1], "cmma"), line)

    def _queued(self, found: re.Match[str], line: Line) -> None:
        user = self._snapshot.user(found[1])
        user.resident, user.working_set = (Fact(_pages(found[n]), line) for n in (2, 3))

    def _paged_out(self, found: re.Match[str], line: Line) -> None:
        user = self._snapshot.user(found[1])
        user.in_xstor, user.on_dasd = (Fact(_pages(found[n]), line) for n in (2, 3))

    def _virtual_disk(self, found: re.Match[str], line: Line) -> None:
        size = Fact(int(found[3]) * SECTOR_BYTES, line)
        self._snapshot.user(found[1]).virtual_disks[found[2]] = size

    def _open_table(self, line: Line) -> _Table:
        if not self._table:
            is_paging = self._follows("PAGE", 1) if self._follows("ALLOC", 2) else None
            self._table = _Table(line, is_paging)
        return self._table

    def _extent(self, found: re.Match[str], line: Line) -> None:
        if self._table and self._table.total:
            self.end_table()
        table = self._open_table(line)
        volume = found[1] or next(reversed(table.extents), ("",))[0]
        table.extents[volume, found[2]] = _pages(found[3])
        table.looks_like_spool |= bool(_SPOOL_SIGN.search(found.string))

    def _total(self, found: re.Match[str], line: Line) -> None:
        if found[1] == "SUMMARY" and self._table and self._table.total:
            self.end_table()
        self._open_table(line).total = Fact(found[2], line)

    def end_table(self) -> None:
        table, self._table, snapshot = self._table, None, self._snapshot
        if table is None:
            return
        self._operands = []
        if table.is_paging is False or (table.is_paging is None and table.looks_like_spool):
            snapshot.remarks.append(f"the table at {table.line} is not of paging space")
            return
        listed = Fact(sum(table.extents.values()), table.line)
        stated = Fact(_pages(table.total.value), table.total.line) if table.total else listed
        # The rows are exact where the total is rounded, but a paste may lack some of them.
        are_all_listed = abs(listed.value - stated.value) <= stated.value / 100
        size = listed if are_all_listed and listed.value >= stated.value else stated
        if table.is_paging is None and snapshot.paging and snapshot.paging.value != size.value:
            snapshot.remarks.append(
                f"the table at {table.line} has no command before it, and is taken for spool space"
            )
            return
        snapshot.paging = size
        volumes = Fact(len({volume for volume, _ in table.extents}), table.line)
        snapshot.paging_volumes = volumes if are_all_listed else None


_USER_PAGES = {
    **dict.fromkeys(("RES", "MAIN"), "resident"),
    **dict.fromkeys(("NPREF", "DASD"), "on_dasd"),
    "WS": "working_set",
    "INSTAN": "instantiated",
    "XSTORE": "in_xstor",
}
_Reader = Callable[[CpReader, re.Match[str], Line], None]
# Each is tried on the line in capitals.
_PATTERNS: dict[str, _Reader] = {
    rf"(?<![A-Z])STORAGE = ({_SIZE})\b(.*)": CpReader._storage,
    r"\bCONFIGURED=\d+ +REAL=\d+ +USABLE=(\d{1,15})": CpReader._frames,
    r"\bPAGEABLE=(\d{1,15}) +NOTINITIALIZED": CpReader._pageable,
    r"\bZ/VM VERSION (\d{1,2}) RELEASE (\d{1,2})": CpReader._level,
    r"\bXSTORE=---|\bIOATSIZE=|\bPAGING_ALIAS:|\bKEEP SLOT +=": CpReader._sign_of_today,
    r"\bXSTORE-\d+/SEC|\bSTEAL-\d+%": CpReader._sign_of_xstor,
    rf"\bXSTORE= *{_SIZE} +ONLINE= *({_SIZE})": CpReader._xstor,
    r"\bMINIDISK CACHE (ON|OFF) FOR SYSTEM": CpReader._cache,
    r"\bAVGPROC-\d{3}% +(\d{1,4})": CpReader._processors,
    r"^PROCESSOR [0-9A-F]{2,4} (MASTER|ALTERNATE)": CpReader._processor,
    rf"(?:^|, *)({_ID}) +- ?(?:DSC|SSI|L?[0-9A-F]{{4}}|SYS[CG]) *(?=,|$)": CpReader._name,
    rf"\b(?:USERID=|SPACEID=(?=\S+:BASE))({_ID}?)(?::BASE)?(?= +MACH=| +OWNED)": CpReader._heading,
    rf"\b(?:STOR|DEFINED SIZE|:BASE +OWNED SIZE)= *({_SIZE})\b": CpReader._size,
    r"\bIPLSYS=(DEV [0-9A-F]{4}|\S+)": CpReader._booted,
    rf"(?<![\w])({'|'.join(_USER_PAGES)})=(\d{{1,12}})\b": CpReader._user_pages,
    r"\bCPU [0-9A-F]{2}: CTIME=(?:(\d\d):(\d\d) +VTIME=\S+ +TTIME=(\d{3}):(\d\d))?": CpReader._cpu,
    r"\b(RELEASED|UNUSED|VOLATILE|DISCARDED)=[1-9]": CpReader._hints,
    rf"^{_ID} +\(?ON\)? +(ACTIVE)": CpReader._hints,
    rf"(?<!\S)({_ID}) +[QEL][0-3] +\S{{1,4}} +(\d{{8}})/(\d{{8}})": CpReader._queued,
    rf"(?<!\S)({_ID}) +(\d{{6,9}}):(\d{{5,9}})(?!\S)": CpReader._paged_out,
    rf"\bVDISK +({_ID}) +([0-9A-F]{{4}}) +(\d{{1,10}}) BLK": CpReader._virtual_disk,
    rf"^(?:{_VOLUME} +)?(\d+) +\d+ +({_COUNT}) +{_COUNT} +{_COUNT} +\d+%": CpReader._extent,
    rf"^(SUMMARY|USABLE) +({_COUNT}) +{_COUNT} +\d+%": CpReader._total,
}
_READERS = [(re.compile(pattern), reader) for pattern, reader in _PATTERNS.items()]
