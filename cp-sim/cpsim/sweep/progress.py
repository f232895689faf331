"""Shows how far a sweep is: a bar on a terminal, and a line for each run in a log."""

import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


class Meter:
    """Runs differ in size, so the time left follows from work done, and not from their number."""

    def __init__(self, runs: int, work: float) -> None:
        console = Console(stderr=True)
        left = TextColumn("gone, {task.fields[left]}")
        columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn(), left
        self.bar = Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        )
        self._runs, self._work = runs, work
        self._runs_done, self._work_done = 0, 0.0
        self._began = time.monotonic()
        self._task = self.bar.add_task(f"0/{runs}", total=work, left="estimating the time left")

    def say(self, text: str) -> None:
        self.bar.console.print(text, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def finish(self, work: float, text: str) -> None:
        self._runs_done += 1
        self._work_done += work
        pace = (time.monotonic() - self._began) / self._work_done
        left = f"{timedelta(seconds=round(pace * max(0, self._work - self._work_done)))} left"
        count = f"{self._runs_done}/{self._runs}"
        self.bar.update(self._task, description=count, completed=self._work_done, left=left)
        self.say(f"[{count}, {left}] {text}")
