"""Guided demonstrations: each asks for a prediction, runs an experiment and explains it."""

from cpbase.errors import InputError
from cpbase.words import nearest
from cpsim.lesson import balloon, essa, floor, reporting, volatile, waste
from cpsim.lesson.parts import Lesson

LESSONS: tuple[Lesson, ...] = tuple(
    module.LESSON for module in (essa, waste, balloon, floor, volatile, reporting)
)


def find_lesson(text: str) -> Lesson:
    """By its name, or its number in the list."""
    names = [lesson.name for lesson in LESSONS]
    wanted = text.strip().lower()
    for number, lesson in enumerate(LESSONS, start=1):
        if wanted in (str(number), lesson.name):
            return lesson
    guess = nearest(wanted, names)
    hint = f"did you mean {guess}? Name" if guess else "name"
    raise InputError(
        f"there is no lesson {text!r}; {hint} one of {', '.join(names)}, or 1 to {len(LESSONS)}"
    )
