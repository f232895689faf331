"""The statements that describe a virtual machine. Each reader takes its operands in upper case."""

import re
from collections.abc import Callable
from itertools import takewhile

from cpsim.config.directory import operands
from cpsim.config.directory.commands import read_command
from cpsim.config.directory.disks import read_link, read_mdisk, read_miniopt
from cpsim.config.directory.keywords import STATEMENTS
from cpsim.config.directory.model import Entry, Ipl, Pool
from cpsim.config.directory.operands import StatementError
from cpsim.spec import MAX_CPUS

_MACHINES = ("ESA", "XA", "XC", "Z", "370")
_LOADPARM = re.compile(r"\bLOADP(?:ARM|AR|A)?\b ?('[^']*'|\S*)")
_PARM = re.compile(r"\sPARM(?:\s+|$)", re.IGNORECASE)
_QUOTED_PART = re.compile(r"'((?:[^']|'')*)'")
_LAST_POOL_NUMBER = 99_999


def start_entry(kind: str, words: list[str], line: int) -> Entry:
    is_user = kind in ("USER", "IDENTITY")
    if not words:
        example = "LINUX01 AUTOONLY 512M 1G G" if is_user else "LINDFLT"
        raise StatementError(f"{kind} has no name; add one, as in {kind} {example}")
    entry = Entry(kind, operands.name(words[0], f"{kind}'s name"), line)
    if is_user:
        entry.nolog = words[1:2] == ["NOLOG"]
        try:
            _read_user_operands(entry, operands.join_units(words[2:]))
        except StatementError as error:
            order = f"{kind} id password storage maximum classes"
            raise StatementError(f"{error}. The order is: {order}") from None
    return entry


def read_ipl(entry: Entry, text: str) -> None:
    """Takes the operands as written, because Linux tells the cases of PARM's text apart."""
    before, *after = _PARM.split(text, maxsplit=1)
    keywords, parm = before.upper().split(), "".join(after).strip()
    if not keywords:
        raise StatementError("IPL has no operand; name a device or a system, as in IPL 0201")
    options, loadparm = " ".join(keywords[1:]), ""
    if found := _LOADPARM.search(options):
        options, loadparm = options.replace(found[0], ""), found[1].strip("' ")
        if not re.fullmatch(r"[ -~]{1,8}", loadparm):
            raise StatementError("IPL's LOADPARM needs a value of 1 to 8 characters")
    if options.strip():
        entry.no_effect.append("IPL options")
    if parm.startswith("'"):
        if _QUOTED_PART.sub("", parm).strip(" ,"):
            raise StatementError("IPL's PARM is only partly in quotes; put each part in ' and '")
        parm = " ".join(part.replace("''", "'") for part in _QUOTED_PART.findall(parm))
    if parm.isupper():
        parm = parm.lower()  # Linux does the same with a PARM that it gets from z/VM.
    is_device = operands.is_device(keywords[0])
    target = keywords[0].zfill(4) if is_device else operands.name(keywords[0], "IPL's operand")
    entry.ipl = Ipl(target, is_device, parm, loadparm)


def _read_user_operands(entry: Entry, words: list[str]) -> None:
    storage, maximum, classes = [*words, "*", "*", "*"][:3]
    if storage != "*":
        entry.storage_bytes = operands.storage_size(storage, "the storage (third operand)")
    if maximum != "*":
        entry.max_storage_bytes = operands.storage_size(maximum, "the maximum (fourth operand)")
    if classes != "*":
        entry.classes = operands.privilege_classes(classes)
    if entry.max_storage_bytes is not None and (entry.storage_bytes or 0) > entry.max_storage_bytes:
        raise StatementError("the storage is larger than the maximum; raise the maximum")


def _first(words: list[str]) -> str:
    return words[0] if words else ""


def _read_include(entry: Entry, words: list[str], _line: int) -> None:
    if entry.kind == "PROFILE":
        raise StatementError("a profile cannot INCLUDE another; copy the statements into it")
    entry.profiles.append(operands.name(_first(words), "INCLUDE's profile name"))


def _read_build(entry: Entry, words: list[str], _line: int) -> None:
    names = [word for word in words if word not in ("ON", "USING", "SUBCONFIG")]
    if not names:
        raise StatementError("BUILD lacks operands; write BUILD ON system USING SUBCONFIG name")
    if len(names) > 1:
        entry.subconfigs[names[0]] = operands.name(names[1], "the SUBCONFIG name")


def _read_storage(entry: Entry, words: list[str], _line: int) -> None:
    size = _first(operands.join_units(words))
    entry.storage_bytes = operands.storage_size(size, "STORAGE's operand")


def _read_maxstorage(entry: Entry, words: list[str], _line: int) -> None:
    size = _first(operands.join_units(words))
    entry.max_storage_bytes = operands.storage_size(size, "MAXSTORAGE's operand")


def _read_class(entry: Entry, words: list[str], line: int) -> None:
    classes = [_first(words), *takewhile(lambda word: len(word) == 1, words[1:])]
    if classes[0] != "*":
        entry.classes = operands.privilege_classes("".join(classes))
    if len(words) > len(classes):
        entry.warnings.append(f"the words after the classes on line {line} are ignored")


def _read_pool(entry: Entry, words: list[str], _line: int) -> None:
    values = [word for word in words if word not in ("LOW", "HIGH", "PROFILE")]
    if len(values) != 3 or entry.kind != "USER" or len(entry.name) > 3:
        raise StatementError(
            "write POOL LOW number HIGH number PROFILE name, after a USER of 1 to 3 characters"
        )
    low, high = (operands.decimal(word, "POOL's bound") for word in values[:2])
    if not low <= high <= _LAST_POOL_NUMBER:
        raise StatementError(f"POOL's bounds must rise, to at most {_LAST_POOL_NUMBER}")
    entry.pool = Pool(range(low, high + 1), operands.name(values[2], "POOL's profile name"))


def _read_sysaffin(entry: Entry, words: list[str], line: int) -> None:
    held = next((STATEMENTS[word] for word in words[1:] if word in STATEMENTS), None)
    effect = f"its {held} statement is left out" if held else "what follows applies on any system"
    entry.warnings.append(f"SYSAFFIN on line {line} is not evaluated, so {effect}")


def _read_cpu(entry: Entry, words: list[str], _line: int) -> None:
    entry.cpu_addresses.update(operands.cpu_addresses(_first(words)))


def _read_machine(entry: Entry, words: list[str], _line: int) -> None:
    if _first(words) not in _MACHINES:
        raise StatementError("MACHINE's type is not valid; write ESA, XA, XC or Z")
    entry.machine = words[0]
    if len(words) > 1:
        entry.max_cpus = operands.decimal(words[1], "MACHINE's number of CPUs")
        if not 1 <= entry.max_cpus <= MAX_CPUS:
            raise StatementError(f"MACHINE's number of CPUs is out of range; use 1 to {MAX_CPUS}")


def _read_share(entry: Entry, words: list[str], _line: int) -> None:
    """CP reads the operands at logon, as those of its own command."""
    entry.commands.append(" ".join(["SET SHARE &USERID", *words]))


def _read_option(entry: Entry, words: list[str], _line: int) -> None:
    others = [word for word in words if not (len(word) > 4 and "NOMEMASSIST".startswith(word))]
    if len(others) < len(words):
        entry.memassist = False
    if quick := [word for word in others if len(word) > 2 and "QUICKDSP".startswith(word)]:
        entry.commands.append("SET QUICKDSP &USERID ON")
        others = [word for word in others if word not in quick]
    if any(word.startswith("NOMEM") for word in others):
        raise StatementError("unknown OPTION; did you mean NOMEMASSIST?")
    if others:
        entry.no_effect.append("OPTION")


READERS: dict[str, Callable[[Entry, list[str], int], None]] = {
    "BUILD": _read_build,
    "CLASS": _read_class,
    "COMMAND": read_command,
    "CPU": _read_cpu,
    "INCLUDE": _read_include,
    "LINK": read_link,
    "MACHINE": _read_machine,
    "MAXSTORAGE": _read_maxstorage,
    "MDISK": read_mdisk,
    "MINIOPT": read_miniopt,
    "OPTION": _read_option,
    "POOL": _read_pool,
    "SHARE": _read_share,
    "STORAGE": _read_storage,
    "SYSAFFIN": _read_sysaffin,
}
