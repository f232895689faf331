"""The operator's prompt, with history and with completion drawn from CP's own HELP."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from cpsim.build import cache_directory
from cpsim.system.running import RunningSystem

KEYWORD = re.compile(r"[A-Z][A-Za-z]*")


class CommandCompleter(Completer):
    def __init__(self, help_lines: Iterable[str], userids: Sequence[str]) -> None:
        # In HELP, two blanks end a command's syntax.
        self._syntaxes = [line.split("  ")[0].split() for line in help_lines]
        self._userids = userids

    def get_completions(self, document: Document, _event: CompleteEvent) -> Iterator[Completion]:
        *typed, begun = re.split(r"\s+", document.text_before_cursor.lstrip().upper())
        words = {word for syntax in self._syntaxes for word in self._following(syntax, typed)}
        for word in sorted(words):
            if word.startswith(begun):
                yield Completion(word, -len(begun))

    def _following(self, syntax: Sequence[str], typed: Sequence[str]) -> list[str]:
        name = list(takewhile(KEYWORD.fullmatch, syntax))
        if not all(map(_abbreviates, typed, name)):
            return []
        if len(typed) < len(name):
            return [name[len(typed)].upper()]
        operands = re.findall(r"[A-Za-z]+", " ".join(syntax[len(name) :]))
        keywords = [word.upper() for word in operands if KEYWORD.fullmatch(word)]
        return [*keywords, *(self._userids if "userid" in operands else ())]


def _abbreviates(word: str, keyword: str) -> bool:
    """A keyword's capitals are its shortest form."""
    return keyword.upper().startswith(word) and len(word) >= sum(map(str.isupper, keyword))


def typed_commands(system: RunningSystem, issuer: str) -> Iterator[str]:
    history = cache_directory() / "cp-history"
    history.parent.mkdir(parents=True, exist_ok=True)
    history.touch(mode=0o600)
    userids = [user["userid"] for user in system.sample()["users"]]
    session: PromptSession[str] = PromptSession(
        f"{issuer} CP> ",
        history=FileHistory(history),
        completer=CommandCompleter(system.command("HELP", issuer).lines, userids),
        complete_while_typing=False,
    )
    print("HELP lists the commands, Tab completes them, and Ctrl-D or QUIT leaves.")
    while True:
        try:
            text = session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        if text.strip().upper() in ("QUIT", "EXIT"):
            return
        yield text
