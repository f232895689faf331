"""The COMMAND statement.

Commands that shape the virtual machine are applied here, because a guest's hardware is fixed once
it starts. Those that CP knows are kept for logon. Of the rest only the name is kept, since their
operands may hold a password.
"""

from itertools import takewhile

from cpsim.config.directory import operands
from cpsim.config.directory.disks import is_access_mode, read_link
from cpsim.config.directory.keywords import full_names
from cpsim.config.directory.model import Entry
from cpsim.config.directory.operands import StatementError

_VERBS = full_names(
    "ATTach AUTOLOg COUPle DEFine DETach FORCE INDicate LINK Query SET SIGnal SMsg SPool TERMinal "
    "VARY XAUTOlog"
)
_SUBJECTS = full_names("BALLOON CAP CPU KSM MDCache MEMAssist REServed SMsg STORage")
_RUN_BY_CP = frozenset(
    {"FORCE", "INDICATE", "QUERY", "SIGNAL", "SMSG"}
    | {"SET MDCACHE", "SET MEMASSIST", "SET RESERVED", "SET SMSG"}
    | {"SET BALLOON", "SET CAP", "SET KSM"}
)
_ONESELF = frozenset({"FOR", "*", "USER", "&USERID"})
_NOT_THE_INITIAL_SIZE = frozenset({"STANDBY", "RESERVED", "INCREMENT", "CONFIG", "CONFIGURATION"})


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
    elif command == "LINK":
        read_link(entry, _link_operands(rest), line)
    elif command == "SET MEMASSIST" and rest[:1] in (["ON"], ["OFF"]) and {*rest[1:]} <= _ONESELF:
        entry.memassist = rest[0] == "ON"
    elif command in ("XAUTOLOG", "AUTOLOG"):
        entry.commands.append(" ".join(["XAUTOLOG", *rest[:1]]))
    elif command in _RUN_BY_CP:
        entry.commands.append(" ".join([command, *rest]))
    else:
        entry.no_effect.append(f"COMMAND {command}".rstrip())


def _split_name(words: list[str]) -> tuple[str, list[str]]:
    verb = _VERBS.get(words[0], "")
    if verb in ("SET", "DEFINE") and len(words) > 1 and words[1] in _SUBJECTS:
        return f"{verb} {_SUBJECTS[words[1]]}", words[2:]
    return verb, words[1:]


def _define_storage(entry: Entry, words: list[str]) -> None:
    sizes = [word for word in operands.join_units(words) if word not in ("AS", "INITIAL", "INIT")]
    first = sizes[0] if sizes else ""
    if len(first) > 2 and any(name.startswith(first) for name in _NOT_THE_INITIAL_SIZE):
        entry.no_effect.append("COMMAND DEFINE STORAGE")
    else:
        entry.defined_storage_bytes = operands.storage_size(first, "DEFINE STORAGE's operand")


def _link_operands(words: list[str]) -> list[str]:
    """The command, unlike the statement, has filler words, and a password without a mode."""
    kept = ["*" if word == "&USERID" else word for word in words if word not in ("TO", "AS")]
    return kept[:3] + [word for word in kept[3:4] if is_access_mode(word)]
