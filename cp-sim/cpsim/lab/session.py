"""What the page can ask for. cp-sim/web/lab/types.ts has the arguments and the answers."""

import base64
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from cpbase.errors import CpsimError, InputError
from cpsim.config.effect import unused_settings
from cpsim.config.experiment import Experiment
from cpsim.config.kinds import kind_of
from cpsim.config.loading import in_each_mode
from cpsim.config.prose import describe_system
from cpsim.lab import embedded
from cpsim.lab.controls import controls_for
from cpsim.lab.picture import ROW_CELLS
from cpsim.lab.watching import Watch
from cpsim.project import CLASSROOM
from cpsim.results.page_states import STATES
from cpsim.results.terms import MODES, TERMS
from cpsim.types import Json
from vmrm.control import ControlError

if TYPE_CHECKING:
    from cpsim.lab.measuring import InThePage
    from cpsim.lesson.parts import Lesson

MOST_SYSTEMS = 4


class Session:
    """The first picture does not wait for what only measurements and lessons import."""

    def __init__(self, new_model: embedded.NewModel, show: Callable[[str], None]) -> None:
        self._new_model, self._show = new_model, show
        self._watch: Watch | None = None
        # Messages then name a user's file as the user does.
        self._folder = Path(tempfile.mkdtemp())
        os.chdir(self._folder)

    def call(self, name: str, arguments: str) -> str:
        try:
            return json.dumps({"value": getattr(self, name)(*json.loads(arguments))})
        except (CpsimError, ControlError) as error:
            text = str(error).replace("--set ", "").replace(f"{self._folder}/", "")
            alone = "\nThe lab has only the file that you opened." * ("there is no file" in text)
            return json.dumps({"error": text + alone})

    def vocabulary(self) -> Json:
        return {
            "terms": [term._asdict() for term in TERMS],
            "states": [*map(asdict, STATES)],
            "modes": MODES,
            "row_cells": ROW_CELLS,
        }

    def watch(self, set_up: Json) -> Json:
        """The earlier systems run on if these are refused."""
        experiments = self._experiments(set_up)
        plans = {label: embedded.checked(each) for label, each in experiments.items()}
        earlier, self._watch = self._watch, Watch(plans, self._new_model)
        with suppress(CpsimError, ControlError):  # One that has failed cannot be stopped.
            if earlier:
                earlier.close()
        first, notes = (
            next(iter(experiments.values())),
            [n for p in plans.values() for n in p.notes],
        )
        return {
            "description": describe_system(first),
            "controls": controls_for(first),
            "notes": [*dict.fromkeys(unused_settings([*experiments.values()], "model") + notes)],
            "charts": [*map(asdict, self._watch.charts())],
        }

    def advance(self, seconds: float) -> Json:
        return self._watched.advance(seconds)

    def command(self, text: str) -> list[Json]:
        return self._watched.command(text)

    def follow(self, system: int, userid: str, cell: int) -> None:
        self._watched.follow(system, userid, cell)

    def steal(self) -> None:
        self._watched.steal_followed()

    def measure(self, set_up: Json) -> Json:
        from cpsim.lab import answers

        return answers.of_measurement(self._apparatus().measure_each(self._experiments(set_up)))

    def lessons(self) -> list[Json]:
        from cpsim.lesson import LESSONS

        return [{"name": lesson.name, "title": lesson.title} for lesson in LESSONS]

    def open_lesson(self, choice: Json) -> Json:
        from cpsim.lab import answers

        lesson = self._lesson(choice)
        return answers.opening(lesson, self._apparatus(lesson, choice["settings"]))

    def run_lesson(self, choice: Json, prediction: str | None) -> Json:
        from cpsim.lab import answers

        lesson = self._lesson(choice)
        return answers.finding(lesson, self._apparatus(lesson, choice["settings"]), prediction)

    @property
    def _watched(self) -> Watch:
        if not self._watch:
            raise InputError("No system is running.")
        return self._watch

    def _experiments(self, set_up: Json) -> Mapping[str, Experiment]:
        file = _stored(self._folder, set_up["file"]) if set_up.get("file") else CLASSROOM
        if any(
            text.lower().replace(" ", "").startswith("run.mode=") for text in set_up["settings"]
        ):
            raise InputError("run.mode has no effect here; choose the modes of the systems instead")
        if kind_of(file, otherwise="experiment") == "directory":
            raise InputError(f"{file.name} is a user directory, which the lab cannot run.")
        experiments = in_each_mode(file, ",".join(set_up["modes"]), set_up["settings"])
        if len(experiments) > MOST_SYSTEMS:
            raise InputError(f"The lab shows at most {MOST_SYSTEMS} systems. Choose fewer modes.")
        return {each.run.mode.name: each for each in experiments}

    def _lesson(self, choice: Json) -> "Lesson":
        from cpsim.lesson import LESSONS
        from cpsim.lesson.files import read_lesson

        if not isinstance(source := choice["source"], str):
            return read_lesson(_stored(self._folder, source))
        for lesson in LESSONS:
            if lesson.name == source:
                return lesson
        raise InputError(f"This lab has no lesson {source[:40]!r}. Choose one from the list.")

    def _apparatus(
        self, lesson: "Lesson | None" = None, overrides: tuple[str, ...] = ()
    ) -> "InThePage":
        from cpsim.lab.measuring import InThePage

        def show(picture: Json) -> None:
            self._show(json.dumps(picture))

        return InThePage(self._new_model, show, lesson.settings if lesson else (), overrides)


def _stored(folder: Path, file: Json) -> Path:
    """A file from the user's disk or from a link, in the worker's own memory."""
    for earlier in folder.iterdir():  # A link would lack it, so nothing may depend on it.
        earlier.unlink()
    try:
        path = Path(Path(file["name"]).name)
        path.write_bytes(base64.b64decode(file["base64"], validate=True))
    except (OSError, ValueError):
        raise InputError("The file in this link is damaged. Ask for the link again.") from None
    return path
