"""Passwords among kernel parameters: installers take them by name, and inside addresses."""

import re
from collections.abc import Iterable

_WORD = r"pass(?!through)|pwd?(?==)|secret|token|regcode|credential|psk|key(?==)"
_NAMED = re.compile(
    rf"(?<![\w.-])(?P<follows>[\w.-]*(?:{_WORD})[\w.-]*=)(?P<text>.+)", re.IGNORECASE
)
# A password may hold any character, so it runs to the last @.
_IN_URL = re.compile(r"(?P<follows>://[^:/]*:)(?P<text>.+)@")
# As in netroot=iscsi:USER:PASSWORD@HOST.
_IN_ADDRESS = re.compile(r"=(?:[a-z]+:)?(?P<follows>[^:/]*:)(?!//)(?P<text>.+)@")


def _find(parameter: str) -> list[re.Match[str]]:
    """From left to right. One that is named runs to the parameter's end."""
    named = _NAMED.search(parameter)
    rest = parameter[: named.start("text")] if named else parameter
    in_address = (_IN_URL if "://" in rest else _IN_ADDRESS).search(rest)
    return [found for found in (in_address, named) if found]


def passwords_in(parameters: Iterable[str]) -> list[dict[str, str]]:
    """Each `text` and what it `follows`. Linux also repeats a quoted value without its quotes."""
    forms = dict.fromkeys(form for text in parameters for form in (text, text.replace('"', "")))
    return [found.groupdict() for form in forms for found in _find(form)]


def without_passwords(parameters: Iterable[str]) -> list[str]:
    shown = []
    for text in parameters:
        for found in reversed(_find(text)):
            text = f"{text[: found.start('text')]}***{text[found.end('text') :]}"
        shown.append(text)
    return shown
