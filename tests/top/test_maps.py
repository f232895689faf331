"""Page maps and the model's clock in the control protocol, and the recording of maps."""

import itertools
import random
from types import SimpleNamespace

import pytest

from cpsim.experiment.recording import MOST_FRAMES, MapRecorder
from cpsim.results.page_maps import PageMaps
from cpsim.results.page_states import STATES, apportion, bar_shares
from cpsim.system import attach
from cpsim.top.guests import Arrangement
from tests.support import eventually
from vmrm.control import ControlClient, ControlError, PageMap


def test_maps_agree_with_the_census(up):
    with attach(up("--mode=cmma", "--set=servers.storage=128M")) as system:
        control = system.control
        control.command("SMSG LINUX01 CMM SHRINK 5000", "VMRMSVM")
        eventually(lambda: system.user("LINUX01", census=True)["census"]["released"] == 5000)
        control.sample(at_s=control.clock(step_s=1).stops_at_s)
        control.command("CPSIM STEAL LINUX01 0-800000")
        control.command("FORCE LINUX02")
        census = system.user("LINUX01", census=True)["census"]
        maps = control.maps(cells=32768, probes=32768)
        assert "LINUX02" not in maps and "VMRMSVM" not in maps
        whole = maps["LINUX01"]
        assert [whole.cells.count(state.code) for state in STATES] == whole.pages
        pages = {state.name: total for state, total in zip(STATES, whole.pages, strict=True)}
        assert pages["ballooned"] == 5000
        assert pages["paged out"] == census["stable_preserved"] > 0
        assert pages["stable"] == census["stable_resident"] > 0
        assert pages["discarded"] == census["discarded"]
        few = control.maps(cells=64, numbered=True)["LINUX01"]
        assert few.cells == "".join(whole.cells[number] for number in few.numbers)
        sampled = control.maps(cells=0, probes=1024)["LINUX01"]
        assert sampled.pages == pytest.approx(whole.pages, abs=32768 * 0.02)


def test_vmrm_keeps_its_interval_at_any_speed(up):
    with attach(up("--mode=cmm1")) as system:
        control = system.control
        with pytest.raises(ControlError, match="speed must be"):
            control.clock(speed=0)
        eventually(lambda: system.logs.decisions.exists() and system.logs.decisions.read_text())
        before = len(system.logs.decisions.read_text().splitlines())
        end_s = control.clock(step_s=60).stops_at_s
        assert control.sample(at_s=end_s)["time_s"] == pytest.approx(end_s)
        assert control.clock().paused
        assert len(system.logs.decisions.read_text().splitlines()) - before >= 19


def test_a_sample_at_the_time_where_the_clock_stops_is_answered(up):
    with attach(up()) as system, ControlClient(system.directory.control_socket, 30) as control:
        control.clock(paused=True)
        now = round(control.sample()["time_s"] * 1e6)
        # Some times come back from seconds as a little more than their microseconds.
        awkward = next(micros for micros in itertools.count(now + 1) if micros / 1e6 * 1e6 > micros)
        end_s = control.clock(step_s=(awkward - now) / 1e6).stops_at_s
        assert control.sample(at_s=end_s)["time_s"] == end_s
        assert end_s == pytest.approx(awkward / 1e6, abs=1e-4)


@pytest.mark.parametrize("guests", [1, 6, 64, 500])
def test_a_recording_is_bounded_and_covers_the_run(guests):
    userids, letters = [f"L{number}" for number in range(guests)], random.Random(1)

    def maps(cells):
        noise = "".join(letters.choices("svmubdpn", k=cells))
        return dict.fromkeys(userids[1:], PageMap(noise, []))

    first = {"time_s": 0.0, "users": [{"userid": each, "guest": True} for each in userids]}
    recorder = MapRecorder(SimpleNamespace(maps=maps), first)
    for time_s in range(1, 5001):
        recorder.follow(float(time_s))
    recorded = PageMaps.model_validate(recorder.describe())
    assert MOST_FRAMES / 2 <= len(recorded.times_s) <= MOST_FRAMES
    assert recorded.times_s[0] == 0 and recorded.times_s[-1] > 4900
    assert recorded.unpacked().startswith("-" * recorded.cells)
    assert len(recorded.unpacked()) < 500_000


def test_cells_are_shared_out_in_proportion():
    assert apportion([50, 0, 25, 25], 8) == [4, 0, 2, 2]
    assert sum(apportion([1] * 7, 10)) == 10
    assert apportion([5, 2, 93], 9) == [1, 0, 8]
    assert bar_shares([2, 1, 0, 0, 97, 0, 0, 0], 9) == [1, 0, 0, 0, 8, 0, 0, 0]
    assert bar_shares([0, 0, 0, 0, 0, 0, 0, 7], 9) == [0, 0, 0, 0, 0, 0, 0, 9]


def test_every_arrangement_stays_within_the_screen():
    for count in range(1, 300):
        userids = [f"LINUX{number:02}" for number in range(count)]
        for width, height in (80, 3), (80, 11), (133, 27), (240, 60):
            for as_list in False, True:
                shape = Arrangement.of(userids, width, height, as_list)
                assert shape.columns * shape.column_width <= width and shape.map_width >= 8
                assert 0 < shape.per_column * shape.rows_each <= height
