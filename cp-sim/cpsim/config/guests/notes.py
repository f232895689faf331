"""What to tell the user about a system, kept short however many users it has."""

from collections import defaultdict

from cpbase.words import some_of

MOST_NOTES = 40


class Notes:
    """Users who earn the same note share one line."""

    def __init__(self) -> None:
        self._userids: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, text: str, userid: str | None = None) -> None:
        userids = self._userids[text]
        if userid:
            userids[userid] = None

    def lines(self) -> list[str]:
        return [
            f"{some_of(list(userids))}: {text}" if userids else text
            for text, userids in self._userids.items()
        ]


def abridged(lines: list[str]) -> list[str]:
    hidden = len(lines) - MOST_NOTES
    more = [f"{hidden} more notes; `cpsim config show` prints them all"] if hidden > 0 else []
    return lines[:MOST_NOTES] + more
