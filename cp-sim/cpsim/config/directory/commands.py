"""The COMMAND statement.

Commands that shape the virtual machine are applied here, so that the guest boots with their effect.
Others that CP knows are kept for logon. Of the rest only the name is kept, since their
operands may hold a password.
"""

from collections import deque
from itertools import takewhile
from typing import Literal

from cpsim.config.directory import operands
from cpsim.config.directory.disks import is_access_mode, read_link, read_mdisk
from cpsim.config.directory.keywords import full_names
from cpsim.config.directory.model import DefinedStorage, Entry
from cpsim.config.directory.operands import StatementError

_VERBS = full_names(
    "ATTach AUTOLOg COUPle DEFine DETach FORCE INDicate LINK Query SET SIGnal SMsg SPool TERMinal "
    "VARY XAUTOlog"
)
_SUBJECTS = full_names(
    "AGELIST BALLOON CAP CPU KSM MDCache MEMAssist QUICKDSp REServed SHARE SMsg STorage"
) | {"VFB-512": "VFB-512"}
_RUN_BY_CP = frozenset(
    {"FORCE", "INDICATE", "QUERY", "SIGNAL", "SMSG"}
    | {"SET MDCACHE", "SET MEMASSIST", "SET RESERVED", "SET SMSG"}
    | {"SET AGELIST", "SET BALLOON", "SET CAP", "SET KSM", "SET QUICKDSP", "SET SHARE"}
)
_ONESELF = frozenset({"FOR", "*", "USER", "&USERID"})
_STORAGE_WORDS = full_names("AS CONFIGuration INCrement INItial MAXimum REMainder RESERVED STANDBY")
# The word after these says what they act on, and is no password.
_HAVE_SUBJECTS = ("SET", "DEFINE", "TERMINAL", "VARY")


def read_command(entry: Entry, words: list[str], line: int) -> None:
    if words[:1] == ["CP"]:
        words = words[1:]
    if not words:
        raise StatementError("COMMAND has no command; add one, as in COMMAND SET RESERVED * 64M")
    command, rest = _split_name(words)
    try:
        _apply(entry, command, rest, line)
    except StatementError as error:
        # On z/VM too, a faulty command fails by itself and the logon goes on.
        entry.warnings.append(f"COMMAND {command} on line {line} is ignored: {error}")


def _apply(entry: Entry, command: str, rest: list[str], line: int) -> None:
    if command == "DEFINE STORAGE":
        _define_storage(entry, rest)
    elif command == "DEFINE CPU":
        for word in takewhile(lambda word: word != "TYPE", rest):
            entry.defined_cpu_addresses.update(operands.cpu_addresses(word))
    elif command == "DEFINE VFB-512":
        device, *blocks = [word for word in rest if word not in ("AS", "BLK")] or [""]
        read_mdisk(entry, [device, "FB-512", "V-DISK", *blocks[:1], "W"], line)
    elif command == "LINK":
        read_link(entry, _link_operands(rest), line)
    elif command == "SET MEMASSIST" and rest[:1] in (["ON"], ["OFF"]) and {*rest[1:]} <= _ONESELF:
        entry.memassist = rest[0] == "ON"
    elif command in ("XAUTOLOG", "AUTOLOG"):
        entry.commands.append(" ".join(["XAUTOLOG", *rest[:1]]))
    elif command in _RUN_BY_CP:
        entry.commands.append(" ".join([command, *rest]))
    else:
        subject = rest[:1] if command in _HAVE_SUBJECTS else []
        entry.no_effect.append(" ".join(["COMMAND", command, *subject]))


def _split_name(words: list[str]) -> tuple[str, list[str]]:
    verb = _VERBS.get(words[0], words[0][:12])
    if verb in ("SET", "DEFINE") and len(words) > 1 and words[1] in _SUBJECTS:
        return f"{verb} {_SUBJECTS[words[1]]}", words[2:]
    return verb, words[1:]


def _define_storage(entry: Entry, words: list[str]) -> None:
    rest = deque(_STORAGE_WORDS.get(word, word) for word in operands.join_units(words))
    initial: int | Literal["maximum"] | None = None
    standby: int | Literal["remainder"] = 0
    reserved, left_out = 0, []
    if not rest:
        raise StatementError("it has no operand; write a size, as in DEFINE STORAGE 2G")
    while rest:
        match word := rest.popleft():
            case "AS" | "INITIAL":
                pass
            case "MAXIMUM":
                initial = "maximum"
            case "CONFIGURATION":
                initial = sum(_size(extent.partition(".")[2]) for extent in rest)
                left_out += ["CONFIGURATION's gaps"] * (len(rest) > 1)
                rest.clear()
            case "STANDBY":
                size = rest.popleft() if rest else ""
                standby = "remainder" if size == "REMAINDER" else _size(size)
            case "RESERVED":
                reserved = _size(rest.popleft() if rest else "")
            case "INCREMENT":
                _size(rest.popleft() if rest else "")
                left_out.append(word)
            case _:
                initial = _size(word)
    if initial is None and entry.defined_storage:
        initial = entry.defined_storage.initial_bytes
    entry.defined_storage = DefinedStorage(initial, standby, reserved)
    entry.no_effect += [f"COMMAND DEFINE STORAGE {word}" for word in left_out]


def _size(word: str) -> int:
    return operands.storage_size(word, "DEFINE STORAGE's operand")


def _link_operands(words: list[str]) -> list[str]:
    """The command, unlike the statement, has filler words, and a password without a mode."""
    kept = ["*" if word == "&USERID" else word for word in words if word not in ("TO", "AS")]
    return kept[:3] + [word for word in kept[3:4] if is_access_mode(word)]
