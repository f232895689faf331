"""Sizes and times as people write them. Multiples of a byte are binary, as on z/VM."""

import re
from fractions import Fraction

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
SECTOR_BYTES = 512
PAGE_BYTES = 4 * KIB
KIB_PER_PAGE = PAGE_BYTES // KIB
PAGES_PER_MIB = MIB // PAGE_BYTES

_SIZE_LETTERS = {letter: 1 << (10 * power) for power, letter in enumerate("KMGTPE", start=1)}
_SIZE_UNITS = {"b": 1, "bytes": 1} | {
    letter.lower() + ending: factor
    for letter, factor in _SIZE_LETTERS.items()
    for ending in ("", "b", "i", "ib")
}
_TIME_UNITS = {
    spelling: seconds
    for spellings, seconds in (
        ("us µs μs usec", Fraction(1, 1_000_000)),
        ("ms msec millisecond milliseconds", Fraction(1, 1000)),
        ("s sec secs second seconds", Fraction(1)),
        ("m min mins minute minutes", Fraction(60)),
        ("h hr hour hours", Fraction(3600)),
    )
    for spelling in spellings.split()
}
_QUANTITY = re.compile(r"\+?([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})\s*([^\W\d]*)")


def parse_size(text: str) -> int:
    """Bytes in `64m`, `64 MB` or `1.5G`. Only zero may go without a unit."""
    number, unit = _split(text, "a size, such as 64M or 1.5G")
    if unit in _SIZE_UNITS:
        return int(number * _SIZE_UNITS[unit])
    if unit:
        raise ValueError(f"{text!r} has an unknown unit; use B, K, M, G or T")
    if number:
        raise ValueError(f'{text} has no unit; add B, K, M or G, as in "{text}M"')
    return 0


def parse_time(text: str, default_unit: str = "") -> float:
    """Seconds in `620ms`, `30 s` or `2min`."""
    number, unit = _split(text, "a time, such as 620ms or 30s")
    unit = unit or default_unit
    if unit in _TIME_UNITS:
        return float(number * _TIME_UNITS[unit])
    if unit:
        raise ValueError(f"{text!r} has an unknown unit; use us, ms, s, min or h")
    if number:
        raise ValueError(f'{text} has no unit; add ms or s, as in "{text}ms"')
    return 0.0


def format_size(size_bytes: int) -> str:
    """The exact size in the largest unit that divides it."""
    for letter, factor in reversed(_SIZE_LETTERS.items()):
        if size_bytes and size_bytes % factor == 0:
            return f"{size_bytes // factor}{letter}"
    return f"{size_bytes}B" if size_bytes else "0"


def brief_size(pages: int) -> str:
    """At most five characters."""
    amount = pages / PAGES_PER_MIB
    if amount < 9999.5:
        return f"{amount:.0f}M"
    return f"{amount / 1024:.0f}G" if amount < 9999.5 * 1024 else f"{amount / 1024**2:.0f}T"


def _split(text: str, expected: str) -> tuple[Fraction, str]:
    if match := _QUANTITY.fullmatch(text.strip().lower()):
        return Fraction(match[1]), match[2]
    if re.search("[0-9],[0-9]", text):
        raise ValueError(f"{text!r} is ambiguous; write a point for decimals, and no comma")
    raise ValueError(f"{text[:40]!r} is not {expected}")
