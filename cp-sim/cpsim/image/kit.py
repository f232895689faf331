"""What a distribution needs from cpsim: the exec agent, and perhaps the kernel."""

import shutil
from pathlib import Path
from typing import Literal

from cpsim.build import programs, recipes
from cpsim.build.cache import passing_job
from cpsim.build.choices import Choices
from cpsim.build.job import Job

Kernel = Literal["cpsim", "stock"]

SOURCES = recipes.GUEST / "kit", recipes.GUEST / "programs/agent.c"
FOLDER = "cpsim-kit"


def fill_kit(job: Job, folder: Path, kernel: Kernel) -> None:
    choices, (files, agent) = Choices.load(), SOURCES
    shutil.copytree(files, folder)
    if kernel == "cpsim":
        shutil.copytree(recipes.distribution_kernel(choices).ensure().directory, folder / "kernel")
    job = programs.for_guest(job, choices)
    job.run(programs.CROSS_COMPILER, "-O2", "-static", "-s", "-o", folder / "agent", agent)
    job.run("chmod", "-R", "u=rwX,go=rX", folder)


def pack_kit(out: Path, kernel: Kernel) -> None:
    with passing_job("kit", "Packing the kit") as job:
        fill_kit(job, job.work / FOLDER, kernel)
        job.run("tar", "--create", "--gzip", "--owner=0", "--group=0", "--file", out, FOLDER)
