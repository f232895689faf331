"""A user's own installation: a directory, alone or with a system file, made ready to start."""

from collections.abc import Sequence
from pathlib import Path

from cpsim.config.modes import Mode
from cpsim.config.site.notes import abridged
from cpsim.config.site.plan import plan_system
from cpsim.system.spec import SystemSpec


def load_system(
    path: Path, mode: Mode | None = None, overrides: Sequence[str] = ()
) -> tuple[SystemSpec, list[str]]:
    """Returns the system and what to tell the user, after making the minidisks that it lacks."""
    plan = plan_system(path, mode, overrides)
    plan.blank_minidisks.create()
    return plan.spec, abridged(plan.notes)
