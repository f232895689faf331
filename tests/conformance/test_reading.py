"""Reading transcripts and lists of tests. No guest boots here."""

import pytest

from cpbase.errors import InputError
from cpbase.units import MIB
from cpsim.conformance import kvm_unit_tests
from cpsim.ipl.transcript import Check, Result, Transcript

LISTING = '''\
# A comment
[big]
file = one.elf
smp = 2
timeout = 600
test_args = 'first second'
qemu_params = -m 2G -device virtio-net-ccw

[old-style]
file = one.elf
extra_params = -append 'word' -device qemu-s390x-cpu,core-id=1

[hardware]
file = one.elf
accel = kvm

[wide]
file = one.elf
qemu_params = """-smp 1 \\
-cpu max,ctop=on \\
"""

[absent]
file = absent.elf
'''


@pytest.fixture
def build(tmp_path):
    (tmp_path / "s390x").mkdir()
    for image in ("one.elf", "unlisted.elf"):
        (tmp_path / "s390x" / image).touch()
    return tmp_path


def test_a_transcript_gives_verdicts_and_status():
    transcript = Transcript.parse("INFO: x\nPASS: a\nXFAIL: b\nABORT: c\n\nEXIT: STATUS=3\n")
    assert transcript.checks == (Check("pass", "a"), Check("skip", "b"), Check("fail", "c"))
    assert transcript.exited_badly
    assert Transcript.parse("PASS: a\n").status is None
    assert not Transcript.parse("EXIT: STATUS=77\n").exited_badly


@pytest.mark.parametrize(
    "encode", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_the_list_gives_each_test_its_machine(build, encode):
    (build / "s390x/unittests.cfg").write_bytes(encode(LISTING))
    big, old, *skipped, unlisted = kvm_unit_tests.trials(build)
    (guest,) = big.system.guests
    assert (guest.storage_bytes, guest.cpus, big.timeout_s) == (2048 * MIB, 2, 600)
    assert (guest.parameters, guest.extra_devices) == (("first second",), ("virtio-net-ccw",))
    assert (old.system.guests[0].parameters, old.system.guests[0].cpus) == (("word",), 2)
    reasons = [result.checks[0].rule for result in skipped]
    assert reasons == ["needs KVM", "needs CPU topology", "absent.elf was not built"]
    assert unlisted.names == ("unlisted",)


@pytest.mark.parametrize("listing", ["smp = 2\n", "[one]\nsmp = many\n"])
def test_a_broken_list_is_refused(build, listing):
    (build / "s390x/unittests.cfg").write_text(listing)
    with pytest.raises(InputError, match="is not a list of tests"):
        kvm_unit_tests.trials(build)


@pytest.mark.parametrize(("name", "outcome"), [("cmm", "fail"), ("diag10", "fail"), ("gs", "skip")])
def test_cmm_and_diag10_may_not_skip(name, outcome):
    skipped = Result(kvm_unit_tests.SUITE, name, (Check("skip", "not available"),))
    assert kvm_unit_tests.judged(skipped).outcome == outcome


def test_bad_input_is_refused_before_anything_boots(cpsim, tmp_path):
    (tmp_path / "notes.txt").write_text("not a kernel\n")
    for arguments, cause in (
        (["conformance", "--kvm-unit-tests", tmp_path], "holds no s390x images"),
        (["conformance", "nonesuch"], "there is no test nonesuch"),
        (["ipl", tmp_path / "notes.txt"], "is not an s390x image"),
        (["ipl", "--storage", "64"], "has no unit"),
        (["ipl", "--write-config", tmp_path / "out"], "needs --on hercules"),
    ):
        done = cpsim(*arguments)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
