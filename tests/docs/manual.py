"""The README and the pages under docs/, parsed: their links, anchors, code and commands."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support import REPOSITORY

_STAND_INS = "COMMAND DIR EXPERIMENT FILE IMAGE KEY KIND LESSON MODE N NAME NEW OLD SHELL URL USER"
PLACEHOLDER = re.compile(rf"\b({'|'.join(_STAND_INS.split())})\b|^\[")
_SHELL_BLOCKS = ("", "sh", "console")
_SEPARATORS = ("&&", "|", ";")


@dataclass(frozen=True)
class Command:
    """One use of `cpsim` or `make`."""

    words: tuple[str, ...]
    # In running text, a command may be named without its operands.
    in_text: bool = False
    # What a transcript shows it to print.
    output: str = ""

    @property
    def is_refused(self):
        return self.output.startswith("Error: ")

    def __str__(self):
        return shlex.join(self.words)


@dataclass(frozen=True)
class Page:
    path: Path
    text: str

    @property
    def name(self):
        return self.path.name

    @cached_property
    def tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.text)

    def _inline(self, *types):
        return [c for token in self.tokens for c in token.children or () if c.type in types]

    @property
    def links(self):
        return [t.attrs.get("href") or t.attrs["src"] for t in self._inline("link_open", "image")]

    @property
    def spans(self):
        return [token.content for token in self._inline("code_inline")]

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        titles = (title.content for token, title in pairs if token.type == "heading_open")
        return [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]

    def blocks(self, *languages):
        return [t.content for t in self.tokens if t.type == "fence" and t.info in languages]

    @property
    def shell_lines(self):
        """Each line that a block tells the reader to type, with the output shown for it."""
        lines = []
        for block in self.blocks(*_SHELL_BLOCKS):
            block = block.replace("\\\n", " ")
            transcript = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
            lines += transcript or [(line, "") for line in block.splitlines()]
        return lines

    @property
    def examples(self):
        """The commands in code blocks, in order."""
        lines = self.shell_lines
        return [Command(words, output=shown) for line, shown in lines for words in calls(line)]

    @property
    def commands(self):
        named = [Command(words, in_text=True) for span in self.spans for words in calls(span)]
        return list(dict.fromkeys(self.examples + named))


def calls(line):
    """The words of each `cpsim` or `make` in a line of shell, less wrappers and redirections."""
    if not re.search(r"(?:^|[\s/])(?:cpsim|make) ", line):
        return []
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    found = []
    for _, group in groupby(lexer, lambda word: word in _SEPARATORS):
        words = dropwhile(lambda word: re.match(r"[A-Z_]+=|/usr/bin/time$|-v$", word), group)
        program, *arguments = [*takewhile(lambda word: word[:1] != ">", words)] or [""]
        if (program := program.removeprefix(".venv/bin/")) in ("cpsim", "make"):
            found.append((program, *arguments))
    return found


def is_placeholder(word):
    """Such as FILE or servers.count=N. A quoted CP command is in capitals too, but is none."""
    return bool(PLACEHOLDER.search(word)) and (" " not in word or word.endswith("..."))


_PATHS = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
PAGES = {path.name: Page(path, path.read_text()) for path in _PATHS}
