"""The result's fields for the virtio balloon and free page reporting."""

import json

import pytest

from cpsim.experiment.fields.service import refaults
from cpsim.experiment.span import Span
from cpsim.experiment.testbed import Tally
from tests.support import REPOSITORY


def span(*guests):
    """Each guest is its refaults at the start and at the end, and its resets in between."""

    def sample(end):
        return {
            "users": [
                {"userid": str(n), "resets": guest[2] * end, "stats": {"refaults": guest[end]}}
                for n, guest in enumerate(guests)
            ]
        }

    return Span(sample(0), sample(1), {str(n): Tally() for n in range(len(guests))})


@pytest.mark.parametrize(
    ("second", "expected"),
    [((1, 3, 0), 12), ((None, None, 0), None), ((None, 3, 0), None), ((1, 3, 1), None)],
)
def test_refaults_are_missing_unless_every_server_counted_throughout(second, expected):
    assert refaults(span((5, 15, 0), second)) == expected


def test_a_result_shows_what_each_mechanism_gave_back(cpsim, tmp_path):
    demo = REPOSITORY / "configs/demo.toml"
    done = cpsim("compare", demo, "--engine=model", "--modes=none,fpr,balloon", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    none, fpr, balloon = json.loads((tmp_path / "result.json").read_text())["runs"]

    assert none["guest_refaults"] is none["ksm"] is None
    assert "balloon_mib" not in none["series"][0]
    assert fpr["whole_run"]["reported_pages"] > 0 == fpr["whole_run"]["ballooned_pages"]
    assert balloon["guest_refaults"] > 0 == balloon["diag10_pages"]
    assert balloon["min_guest_mib"] < fpr["min_guest_mib"] == none["min_guest_mib"]
    assert balloon["series"][-1]["balloon_mib"] > 0
    assert "Freed by balloons" in done.stdout
    assert "Guests&#39; refaults" in (tmp_path / "report.html").read_text()
