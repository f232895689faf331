"""A user's scripts arrive as written, and paths start where they were typed."""

import pytest

from cpsim.config.loading import load_experiment

SCRIPT = "N=abc\n* ) echo $N\n"


@pytest.mark.parametrize(
    "setup",
    ['"""\ntrue\n# done"""', '"""\necho \'\'\'\n"""', "\"echo '''\"", '"a" # or """', "'''a'''"],
)
def test_no_earlier_quotes_get_a_script_repaired(write, setup):
    text = f'[workload]\nsetup = {setup}\nkind = command\ncommand = """\n{SCRIPT}"""\nsize = 1M\n'
    workload = load_experiment(write(text)).workload
    assert (workload.command, workload.size) == (SCRIPT, 1 << 20)


def test_a_script_without_quotes_is_not_cut_short(write, refusal):
    start = "[workload]\nkind = command# mine\ncommand = "
    assert load_experiment(write(f"{start}echo 1 # one")).workload.command == "echo 1"
    assert ":3: not TOML" in refusal(load_experiment, write(f"{start}echo $# done"))


@pytest.mark.parametrize(
    "override", ["vmrm.policy=a.policy", 'vmrm.policy=["a.policy"]', 'vmrm={policy="a.policy"}']
)
def test_paths_in_an_override_start_at_the_current_folder(write, tmp_path, monkeypatch, override):
    here = tmp_path / "here"
    here.mkdir()
    for name in ("a.policy", "here/a.policy"):
        write("(defvar a 1)", name)
    monkeypatch.chdir(here)
    experiment = load_experiment(write("[servers]\ncount = 1"), [override])
    assert experiment.vmrm.policy_paths == (here / "a.policy",)
