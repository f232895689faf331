"""The operator's walk-through, with its commands and their output taken from the manual."""

import re
import shlex

import pytest

from cpsim.system import attach
from tests.support import REPOSITORY, eventually, is_alive, system_pids

pytestmark = pytest.mark.guests


def documented_steps():
    manual = (REPOSITORY / "docs/operating.md").read_text()
    transcript = "".join(re.findall(r"```console\n(.*?)```", manual, re.DOTALL))
    return re.findall(r"^\$ cpsim (.*)\n((?:[^$].*\n|\n)*)", transcript, re.MULTILINE)


def as_pattern(shown):
    """`...` stands for any lines, and a count after `=` for any count."""
    pattern = re.escape(shown).replace(re.escape("...\n"), r"(?:.*\n)*")
    return re.sub(r"=\d+", r"=\\d+", pattern)


def counts(field, outputs):
    return [sum(map(int, re.findall(rf"{field}=(\d+)", output))) for output in outputs]


def test_the_walk_through(cpsim, private_systems):
    outputs = {}

    def shows(command, shown):
        done = cpsim(*shlex.split(command), cwd=REPOSITORY)
        assert done.returncode == 0, done.stdout + done.stderr
        outputs.setdefault(command, []).append(done.stdout)
        return re.fullmatch(as_pattern(shown), done.stdout)

    try:
        for command, shown in documented_steps():
            if "cmm_pages" in command and command not in outputs:
                eventually(lambda step=(command, shown): shows(*step))
            else:
                assert shows(command, shown), outputs[command][-1]
            if "SMSG" in command:
                with attach("default") as system:
                    pids = system_pids(system)
                    wait_until_received(system, sender=command.split()[2])
    finally:
        cpsim("down")

    before, after = counts("RES", outputs["cp 'INDICATE USER LINUX01'"])
    assert before - after > 10000
    free_before, free_after = counts("Avail", outputs["cp 'QUERY FRAMES'"])
    assert free_after - free_before > after // 2
    assert not any(map(is_alive, pids))
    assert not (private_systems / "default").exists()


def wait_until_received(system, sender):
    """Otherwise a message still on its way would look like one that was ignored."""

    def interrupts():
        return int(system.shell("LINUX01", "grep IUC: /proc/interrupts").split()[1])

    sent = system.user("LINUX01")["counters"]["smsgs_received"]
    assert system.user("LINUX01")["last_smsg"]["sender"] == sender
    eventually(lambda: interrupts() >= sent)
