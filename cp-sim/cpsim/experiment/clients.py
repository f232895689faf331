"""The load generator, `cpsim-load`, as a child process."""

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from cpbase.errors import RunError
from cpsim.config.experiment import Experiment
from cpsim.config.workload import Workload
from cpsim.experiment.testbed import Stage, Tally
from cpsim.types import Json

# Repeats have consecutive seeds, so those of groups lie far apart.
GROUP_SEED_STEP = 1 << 40


class LoadGenerator:
    def __init__(self, process: subprocess.Popen[bytes], userids: Sequence[str]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self._userids = userids
        self.pid = process.pid

    def take(self) -> dict[str, Tally]:
        self.send(b"\n")
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise RunError("the load generator ended during the run")
        tallies = (Tally.parse(fields) for fields in json.loads(line))
        return dict(zip(self._userids, tallies, strict=True))

    def send(self, line: bytes) -> None:
        try:
            self._requests.write(line)
            self._requests.flush()
        except BrokenPipeError:
            raise RunError("the load generator ended during the run") from None


def client_plans(experiment: Experiment, stage: Stage) -> list[Json]:
    """One for each group. cp-sim/control/src/clients.rs explains the fields."""
    plans = []
    for number, group in enumerate(experiment.server_groups()):
        seed, workload = experiment.run.seed + number * GROUP_SEED_STEP, group.workload
        if stage == "warm-up":
            seed += GROUP_SEED_STEP // 2
            workload = workload.model_copy(update=workload.work.warm_up())
        schedule = {"levels": workload.load, "step_s": workload.load_step}
        plans.append(
            {
                "servers": len(group.userids),
                "prime": stage == "prime",
                "seed": seed % (1 << 64),
                "connections": workload.work.clients,
                "think_s": workload.work.think_s[0],
                "think_sd_s": workload.work.think_s[1],
                "timeout_s": workload.timeout,
                "load": schedule if min(workload.load) < 1 else None,
                "work": workload.work.for_clients(),
            }
        )
    return plans


@contextmanager
def generate_load(
    program: Path,
    experiment: Experiment,
    sockets: Mapping[str, Path | str],
    checksums_of: Callable[[Workload], Sequence[int]],
    stage: Stage,
    before_exec: Callable[[], None] | None = None,
) -> Iterator[LoadGenerator]:
    """`checksums_of` gives those of the files on a workload's web disk."""
    plans = client_plans(experiment, stage)
    for group, plan in zip(experiment.server_groups(), plans, strict=True):
        plan["sockets"] = [str(sockets[userid]) for userid in group.userids]
        plan["checksums"] = checksums_of(group.workload) if group.workload.work.has_web_disk else []
    job = {"job": "request", "groups": plans}
    pipe = subprocess.PIPE
    # Its own process group keeps Ctrl-C for us, so that an interruption is not taken for a crash.
    with subprocess.Popen(
        [program], stdin=pipe, stdout=pipe, process_group=0, preexec_fn=before_exec
    ) as process:
        try:
            generator = LoadGenerator(process, experiment.userids)
            generator.send(json.dumps(job).encode() + b"\n")
            yield generator
        finally:
            process.kill()
