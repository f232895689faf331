"""Lines of styled text, and figures short enough for them."""

from itertools import groupby

from prompt_toolkit.utils import get_cwidth

from cpbase.words import printable
from cpsim.results.page_states import BY_CODE

# Pieces of text, each after its style. Nothing in the text is markup.
Line = list[tuple[str, str]]

BOLD = "bold"
ALERT = "bold reverse"


def count(number: float) -> str:
    """At most four characters."""
    if number < 9999.5:
        return f"{number:.0f}"
    return f"{number / 1e3:.0f}k" if number < 999_500 else f"{number / 1e6:.0f}M"


def fit(text: str, width: int) -> str:
    """Text from elsewhere, made harmless and exactly this wide."""
    text = printable(text[: width + 1])
    if get_cwidth(text) > width:
        while text and get_cwidth(text) > width - 3:
            text = text[:-1]
        text += "..."[:width]
    return text + " " * (width - get_cwidth(text))


def spread(left: Line, right: Line, width: int) -> Line:
    used = sum(get_cwidth(text) for _, text in left + right)
    return [*left, ("", " " * max(1, width - used)), *right]


def glyphs(codes: str, style: str = "") -> Line:
    """Cells of a page map."""
    runs = ((BY_CODE[code], len(list(run))) for code, run in groupby(codes))
    return [(f"{state.ink} bg:{state.colour} {style}", state.glyph * n) for state, n in runs]
