"""`VMRM CONFIG`: which guests VMRM may ask to shrink, and who hears about it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cpbase.errors import FileError
from cpbase.textfile import read_lines
from cpbase.units import MIB
from cpbase.words import nearest

LIMIT_BYTES = 1 * MIB
GOAL_STATEMENTS = ("WORKLOAD", "GOAL", "MANAGE")
STATEMENTS = ("ADMIN", "NOTIFY", *GOAL_STATEMENTS)

_USERID = re.compile(r"[A-Z0-9$#@_+:-]{1,8}")
_COMMENT_MARK = re.compile(r"/\*|\*/|;")
# A user id may start with #.
_COMMENT_LINE = re.compile(r"\s*(?:\*|#(?!\w))")


@dataclass(frozen=True)
class VmrmConfig:
    notify: tuple[str, ...] = ()
    """User ids in upper case; a trailing `*` matches any ending."""
    message_user: str | None = None
    no_effect: tuple[str, ...] = ()
    """Statements about CPU or DASD goals, which this VMRM does not manage."""


def matches(pattern: str, userid: str) -> bool:
    """Whether an upper-case user id, or a prefix that ends in `*`, names this user."""
    if pattern.endswith("*"):
        return userid.upper().startswith(pattern[:-1])
    return userid.upper() == pattern


def is_userid(word: str) -> bool:
    return _USERID.fullmatch(word) is not None


def is_userid_pattern(word: str) -> bool:
    return word == "*" or is_userid(word.removesuffix("*"))


def load_config(path: Path) -> VmrmConfig:
    """Raises `FileError` for a file that cannot be read or understood."""
    message_user = None
    notify: list[str] = []
    no_effect: list[str] = []
    for line, (keyword, *operands) in _statements(path):
        try:
            if keyword == "NOTIFY":
                notify += _notify(operands)
            elif keyword == "ADMIN":
                message_user = _admin(operands) or message_user
                if "NEWCFG" in operands:
                    rest = operands[operands.index("NEWCFG") :]
                    no_effect.append(" ".join([keyword, *rest]))
            elif keyword in GOAL_STATEMENTS:
                no_effect.append(" ".join([keyword, *operands]))
            else:
                raise ValueError(_unknown_statement(keyword))
        except ValueError as problem:
            raise FileError(path, line, str(problem)) from None
    return VmrmConfig(tuple(dict.fromkeys(notify)), message_user, tuple(no_effect))


def _notify(operands: list[str]) -> list[str]:
    if operands[:1] != ["MEMORY"] or len(operands) < 2:
        raise ValueError("NOTIFY needs MEMORY and user ids, as in NOTIFY MEMORY LINUX01 WEB*")
    for pattern in operands[1:]:
        if not is_userid_pattern(pattern):
            raise ValueError(
                f"{pattern[:40]} is not a user id; write 1 to 8 characters, with * only at the end"
            )
    return operands[1:]


def _admin(operands: list[str]) -> str | None:
    if "MSGUSER" in operands:
        following = operands[operands.index("MSGUSER") + 1 :]
        if following and is_userid(following[0]):
            return following[0]
    elif operands[:1] == ["NEWCFG"]:
        return None
    raise ValueError("ADMIN needs MSGUSER and a user id, as in ADMIN MSGUSER OPERATOR")


def _unknown_statement(keyword: str) -> str:
    if guess := nearest(keyword, STATEMENTS):
        return f"unknown statement {keyword[:40]}; did you mean {guess}?"
    return (
        f"unknown statement {keyword[:40]}; use one of {', '.join(STATEMENTS)}, "
        "or end the line before it with a comma to continue that one"
    )


def _statements(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields each statement's first line and words. A trailing comma continues it."""
    first_line = 0
    words: list[str] = []
    for line, text in _without_comments(path):
        if not words:
            first_line = line
        words += text.upper().replace(",", " ").split()
        if words and not text.endswith(","):
            yield first_line, words
            words = []
    if words:
        problem = "the last statement ends with a comma; finish it or remove the comma"
        raise FileError(path, first_line, problem)


def _without_comments(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the lines that hold more than comments. As in REXX, `/* */` comments nest."""
    open_comments: list[int] = []
    for line, text in enumerate(read_lines(path, LIMIT_BYTES), start=1):
        if not open_comments and _COMMENT_LINE.match(text):
            continue
        kept: list[str] = []
        position = 0
        while mark := _COMMENT_MARK.search(text, position):
            if mark[0] == ";":
                if not open_comments:
                    text = text[: mark.start()]
                    break
            elif open_comments and mark[0] == "*/":
                open_comments.pop()
            elif mark[0] == "*/":
                # A wildcard that touches a comment, as in `WEB*/* all of them */`.
                kept.append(text[position : mark.start() + 1])
                position = mark.start() + 1
                continue
            else:
                if not open_comments:
                    kept.append(text[position : mark.start()] + " ")
                open_comments.append(line)
            position = mark.end()
        if not open_comments:
            kept.append(text[position:])
        if statement := "".join(kept).strip():
            yield line, statement
    if open_comments:
        raise FileError(path, open_comments[0], "this comment never ends; close it with */")
