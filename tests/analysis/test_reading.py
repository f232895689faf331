"""Damaged and foreign results get an error that says where and why."""

import json

import pytest

from cpsim.results.reading import read_result
from tests.analysis.made_up import run

SOUND = json.dumps({"schema": 1, "runs": [run()]}, indent=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not JSON, or cut short"),
        (SOUND[:500], "not JSON, or cut short"),
        (b"\x1f\x8b\x08\xff\xfe", "not UTF-8"),
        ("[" * 100_000, "nested"),
        ("[1, 2]", "not a cpsim result"),
        ('{"benchmarks": []}', "not a cpsim result"),
        ('{"schema": 2, "runs": []}', "schema is 2"),
        ('{"schema": 1, "runs": []}', "no runs"),
        ('{"schema": 1, "runs": [7]}', "runs[0] is damaged"),
        (SOUND.replace('"tx_per_s"', '"tps"'), "runs[0].tx_per_s is missing"),
        (SOUND.replace('"tx_per_s": 10.0', '"tx_per_s": "fast"'), "runs[0].tx_per_s is damaged"),
        (SOUND.replace('"tx_per_s": 10.0', '"tx_per_s": NaN'), "holds NaN"),
        (SOUND.replace('"itr":', '"equivalent_tx_per_s": "", "itr":'), "equivalent_tx_per_s is"),
        (SOUND.replace('"seconds": 20', '"seconds": 0'), "runs[0].seconds is damaged"),
        (SOUND.replace('"xstor":', '"flash":'), "system.flash is a key that this cpsim does not"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_damage_is_named(invoke, tmp_path, content, message):
    path = tmp_path / "result.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    for command in (["report"], ["check", "--baseline", tmp_path]):
        done = invoke(*command, tmp_path)
        assert done.exit_code == 2
        assert str(path) in done.stderr and message in done.stderr
    assert list(tmp_path.iterdir()) == [path]


def test_a_directory_without_a_result(invoke, tmp_path):
    done = invoke("report", tmp_path)
    assert done.exit_code == 2 and "--out" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_saved_on_windows(tmp_path, encoding):
    (tmp_path / "result.json").write_text(SOUND, encoding=encoding, newline="\r\n")
    assert read_result(tmp_path).runs[0].tx_per_s == 10.0
