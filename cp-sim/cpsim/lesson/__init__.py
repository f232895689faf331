"""Guided demonstrations: each asks for a prediction, runs an experiment and explains it."""

from pathlib import Path

from cpbase.errors import InputError
from cpbase.words import nearest
from cpsim.lesson import essa
from cpsim.lesson.files import read_lesson
from cpsim.lesson.parts import Lesson

SHIPPED = Path(__file__).parent / "shipped"
_FILES = "waste", "balloon", "floor", "volatile", "reporting"
LESSONS = essa.LESSON, *(read_lesson(SHIPPED / f"{name}.toml") for name in _FILES)


def find_lesson(text: str) -> Lesson:
    """By its name, its number in the list, or the path of its file."""
    names = [lesson.name for lesson in LESSONS]
    wanted = text.strip().lower()
    for number, lesson in enumerate(LESSONS, start=1):
        if wanted in (str(number), lesson.name):
            return lesson
    if "/" in text or "." in text:
        return read_lesson(Path(text))
    guess = nearest(wanted, names)
    hint = f"did you mean {guess}? Name" if guess else "name"
    raise InputError(
        f"there is no lesson {text!r}; {hint} one of {', '.join(names)}, or 1 to {len(LESSONS)}, "
        "or a file such as mine.toml"
    )
