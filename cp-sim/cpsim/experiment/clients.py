"""The load generator, `cpsim-load`, as a child process."""

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from cpsim.config.experiment import Experiment
from cpsim.errors import RunError
from cpsim.experiment.bench import Json, Tally


class LoadGenerator:
    def __init__(self, process: subprocess.Popen[bytes], userids: Sequence[str]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self._userids = userids

    def take(self) -> dict[str, Tally]:
        self.send(b"\n")
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise RunError("the load generator ended during the run")
        tallies = (Tally(**fields) for fields in json.loads(line))
        return dict(zip(self._userids, tallies, strict=True))

    def send(self, line: bytes) -> None:
        try:
            self._requests.write(line)
            self._requests.flush()
        except BrokenPipeError:
            raise RunError("the load generator ended during the run") from None


def client_plan(experiment: Experiment, prime: bool) -> Json:
    workload = experiment.workload
    return {
        "connections": workload.connections,
        "prime": prime,
        "think_s": workload.think,
        "think_sd_s": workload.think_sd,
        "timeout_s": workload.timeout,
        "seed": experiment.run.seed,
    }


@contextmanager
def generate_load(
    program: Path,
    experiment: Experiment,
    sockets: Mapping[str, Path],
    checksums: Sequence[int],
    prime: bool,
) -> Iterator[LoadGenerator]:
    job = {
        "job": "request",
        "sockets": [str(path) for path in sockets.values()],
        "checksums": checksums,
        **client_plan(experiment, prime),
    }
    pipe = subprocess.PIPE
    # Its own process group keeps Ctrl-C for us, so that an interruption is not taken for a crash.
    with subprocess.Popen([program], stdin=pipe, stdout=pipe, process_group=0) as process:
        try:
            generator = LoadGenerator(process, list(sockets))
            generator.send(json.dumps(job).encode() + b"\n")
            yield generator
        finally:
            process.kill()
