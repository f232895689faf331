"""Which balloon, policy and device each of KVM's modes stands for."""

import pytest

from cpbase.errors import InputError
from cpsim.config.modes import Mode
from cpsim.spec import BalloonSpec
from tests.support import load_system

REPORTING, PLAIN = BalloonSpec(free_page_reporting=True), BalloonSpec()


@pytest.mark.parametrize(
    ("name", "virtio", "policy", "device"),
    [
        ("cmm1+ksm", False, "classic", None),
        ("fpr", False, "classic", REPORTING),
        ("balloon", True, "classic", PLAIN),
        ("mom+fpr", True, "mom", REPORTING),
        ("both+guarded", False, "guarded", PLAIN),
    ],
)
def test_a_mode_gives_a_directorys_guests_their_device(tmp_path, name, virtio, policy, device):
    directory = tmp_path / "user.direct"
    directory.write_text("USER LINUX01 NOPASS 256M 256M G\n")
    mode = Mode.parse(name)

    spec, _ = load_system(directory, mode)

    assert (mode.balloon == "virtio", mode.policy, spec.guests[0].balloon) == (
        virtio,
        policy,
        device,
    )


def test_naming_the_balloon_that_a_policy_implies_changes_nothing():
    assert Mode.parse("mom") == Mode.parse("balloon+mom")


@pytest.mark.parametrize(
    ("name", "reason"), [("both+balloon", "one balloon"), ("guarded+mom", "one policy")]
)
def test_rivals_are_refused_with_the_reason(name, reason):
    with pytest.raises(InputError, match=reason):
        Mode.parse(name)
