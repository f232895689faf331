"""Passwords among kernel parameters: installers take them by name, and inside addresses."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_NAMED = re.compile(
    r"(?P<follows>^[^=]*(?:pass(?!through)|pwd?(?==)|secret|token|regcode|credential|psk|key(?==))[^=]*=)"
    r"(?P<text>.+)",
    re.IGNORECASE,
)
# A password may hold any character, so it runs to the last @.
_IN_URL = re.compile(r"(?P<follows>://[^:/]*:)(?P<text>.+)@")
# As in netroot=iscsi:USER:PASSWORD@HOST.
_IN_ADDRESS = re.compile(r"=(?:[a-z]+:)?(?P<follows>[^:/]*:)(?!//)(?P<text>.+)@")


@dataclass(frozen=True)
class Password:
    follows: str
    text: str


def _find(parameter: str) -> re.Match[str] | None:
    in_address = _IN_URL if "://" in parameter else _IN_ADDRESS
    return _NAMED.search(parameter) or in_address.search(parameter)


def passwords_in(parameters: Iterable[str]) -> list[Password]:
    """Linux also repeats a quoted value without its quotes."""
    forms = dict.fromkeys(form for text in parameters for form in (text, text.replace('"', "")))
    return [Password(found["follows"], found["text"]) for found in map(_find, forms) if found]


def without_passwords(parameters: Iterable[str]) -> list[str]:
    return [
        f"{text[: found.start('text')]}***{text[found.end('text') :]}"
        if (found := _find(text))
        else text
        for text in parameters
    ]
