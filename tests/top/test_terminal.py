"""`cpsim top` in a real terminal. What the keys do is checked against CP."""

import json
import os
import re
import signal

import pytest

from cpsim.results.page_states import STATES
from cpsim.system import attach, stop
from tests.support import children, eventually, is_alive
from tests.top.terminal import top


def has_colour(terminal):
    return bool(re.search(r"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d|10\d)[;m]", terminal.screen(True)))


def test_keys_operate_a_system(up):
    with attach(up("--mode=cmma")) as system, top(system.name) as terminal:
        terminal.wait_for(r"modelled +mode cmma.* 6/6 guests on[\s\S]*q quit")
        assert has_colour(terminal)

        terminal.press("l", ">", ">", ">")
        terminal.wait_for(r"[1-9]\d\.\d tx/s +latency p50 \d+ ms, p99 \d+ ms")
        terminal.press("-")
        terminal.wait_for("^Storage +420M")
        terminal.press("r", "128", "Enter")
        terminal.wait_for("Nothing was changed: 128 has no unit")
        terminal.press("r", "128M", "Enter")
        terminal.wait_for(r"^Storage +128M[\s\S]*volatile +[1-9][\s\S]*discarded +[1-9]")
        assert system.sample()["storage"]["frames"] == 128 * 256

        terminal.press("Down", "s", "64M", "Enter")
        terminal.wait_for(r"^>LINUX02 .* 192M/192M .*O")
        eventually(
            lambda: system.control.workload("balloon", userid="LINUX02")["pages"] == 192 * 256
        )

        terminal.press("o")
        terminal.wait_for(r"5/6 guests on[\s\S]*errors[\s\S]*LINUX02 .* off: powered off")
        terminal.press("o")
        terminal.wait_for("6/6 guests on")

        terminal.press("p")
        terminal.wait_for("x8 +PAUSED")
        paused_at = system.sample()["time_s"]
        terminal.press("n", "n")
        terminal.wait_for(f" {paused_at + 2:.0f} s  speed")
        eventually(lambda: system.sample()["time_s"] == pytest.approx(paused_at + 2))

        terminal.press("q")
        terminal.wait_for(r"stays paused[\s\S]*status 0")
        assert system.control.workload("take")["tallies"] == []


def test_64_guests_fit_80_by_24_without_colour(up):
    name = up("--mode=cmm1", "--set=servers.count=64", "--set=system.storage=2G")
    with attach(name) as system, top(name, NO_COLOR="1") as terminal:
        terminal.wait_for(r"64/64 guests on[\s\S]*q quit")
        screen = terminal.screen()
        assert not has_colour(terminal)
        assert re.search("^DASD .* pg/s in 0 +out 0$", screen, re.MULTILINE), screen
        for number in range(1, 65):
            assert re.search(f"[ >]{number:02} [#.]{{8}}", screen), screen
        assert all(f"{state.glyph * 2} {state.name}" in screen for state in STATES)

        def has_shrunk():
            system.sample(at_s=system.control.clock(step_s=1).stops_at_s)
            return '"shrink"' in system.logs.decisions.read_text()

        # In steps, because the next decision would push this one off so full a screen.
        terminal.press("p", "r", "1G", "Enter", "l")
        terminal.wait_for("PAUSED")
        eventually(has_shrunk)
        terminal.wait_for(r"^VMRM \d+ s: shrink \d+ guests to \d+M")
        terminal.press("v", *["Right"] * 8)
        terminal.wait_for(r"Balloon/target[\s\S]*^>LINUX64 ")


def test_it_outlasts_resizing_and_its_system(up):
    with top(name := up()) as terminal:
        terminal.wait_for("LINUX06")
        terminal.resize(30, 5)
        terminal.wait_for("needs 80x16")
        terminal.resize(160, 50)
        terminal.wait_for(r"^ LINUX06 .* \S{118}$")

        with attach(name) as system:
            os.kill(system.cp_pid, signal.SIGSTOP)
            terminal.wait_for("Waiting for an answer")
            os.kill(system.cp_pid, signal.SIGKILL)
        terminal.wait_for(r"LINUX06[\s\S]*System watched is down")
        up("--set=servers.count=1")
        terminal.wait_for(r"1/1 guests on[\s\S]*q quit")


def test_one_dashboard_runs_the_load(up):
    with top(name := up()) as first, top(name) as second:
        first.wait_for("guests on")
        first.press("l")
        first.wait_for("tx/s")
        second.wait_for("guests on")
        second.press("l")
        second.wait_for("Another dashboard is running the load")


def test_a_directory_has_no_load_and_its_log_stays_text(up):
    with attach(up(file="configs/site/user.direct")) as system, top(system.name) as terminal:
        terminal.wait_for("guests on")
        system.command("FORCE VMRMSVM")
        decision = {"time_s": 7, "reason": "<b>[red]\x1b[2J 日本 {0}", "guests": []}
        with system.logs.decisions.open("a") as log:
            log.write(f"cut short\n{json.dumps(decision)}\n")
        terminal.wait_for(re.escape("7 s: <b>[red]\ufffd[2J 日本 {0}"))
        terminal.press("l")
        terminal.wait_for("Load needs a system that `cpsim up` started with a workload")


def test_refusals(cpsim):
    done = cpsim("top")
    assert done.returncode == 2 and "needs a terminal" in done.stderr
    with top("absent") as terminal:
        terminal.wait_for(r"system absent is not running[\s\S]*status 1")


def load_generators(dashboard):
    """The children of the dashboard, which is the child of the window's shell."""
    (python,) = children(int(dashboard.tmux("display", "-p", "#{pane_pid}")))
    return children(python)


@pytest.mark.guests
def test_live_load_ends_with_its_system(up):
    small = "servers.count=1", "servers.storage=128M", "workload.files=8"
    name = up("--engine=live", *(f"--set={each}" for each in small))
    with top(name) as terminal:
        terminal.wait_for(r"^ live +mode cmma")
        terminal.press("l")
        terminal.wait_for(r"tx/s +latency p50[\s\S]*^>LINUX01[\s\S]*volatile +[1-9]\d*%")
        terminal.press("s", "80M", "Enter")
        terminal.wait_for("48M/48M")
        terminal.press("p")
        terminal.wait_for("Only a model")
        (generator,) = load_generators(terminal)
        stop(name)
        terminal.wait_for("is down")
        eventually(lambda: not is_alive(generator))
