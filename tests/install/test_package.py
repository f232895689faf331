"""What an installed cpsim offers. `make install-test` does the installing for real."""

import os
import pty
import shlex
import subprocess
import sys
import zipfile

import click
import pytest

from cpsim.cli import COMMANDS, cli
from tests.support import CPSIM, REPOSITORY

LABELS = "from cpsim.build.products import parts; print([p.recipe.label for p in parts().values()])"


def test_a_wheel_has_the_same_recipes_and_examples_as_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")

    def python(code, **environment):
        argv = [sys.executable, "-c", code]
        return subprocess.check_output(argv, cwd=tmp_path, env=os.environ | environment, text=True)

    site = {"PYTHONPATH": str(tmp_path / "site")}
    examples = python("from cpsim.project import EXAMPLES; print(EXAMPLES)", **site).strip()
    assert examples == str(tmp_path / "site/cpsim/project/configs")
    assert subprocess.run(["diff", "-r", examples, REPOSITORY / "configs"]).returncode == 0
    assert python(LABELS, **site) == python(LABELS)


def test_init_copies_examples_that_work_and_keeps_edits(cpsim, tmp_path):
    assert cpsim("init", cwd=tmp_path).returncode == 0
    assert cpsim("config", "show", "configs/site/system.toml", cwd=tmp_path).returncode == 0
    (tmp_path / "configs/demo.toml").write_text("# mine")
    (tmp_path / "configs/regress.toml").unlink()
    again = cpsim("init", tmp_path)
    assert "Kept your" in again.stdout
    assert "Copied 1 files" in again.stdout
    assert (tmp_path / "configs/demo.toml").read_text() == "# mine"


def test_init_names_what_is_in_its_way(cpsim, tmp_path):
    (tmp_path / "configs").touch()
    done = cpsim("init", tmp_path)
    assert done.returncode == 2
    assert "cannot write" in done.stderr


def test_the_demo_runs_from_any_folder(cpsim, tmp_path):
    done = cpsim("demo", "--engine", "model", "--modes", "cmma", "--out", "here", cwd=tmp_path)
    assert done.returncode == 0
    assert (tmp_path / "here/result.json").exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_the_command_accepts(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("results/new", "results/old"):
        (tmp_path / folder).mkdir(parents=True)
    context = click.Context(cli)
    command = cli.get_command(context, name)
    _, example = COMMANDS[name]
    assert f"Example:\n    {example}" in command.get_help(context)
    program, first, *words = shlex.split(example.split("&&")[-1].split(">>")[0])
    assert (program, first) == ("cpsim", name)
    if isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    command.make_context(name, words)


def test_bash_completes_commands_and_values():
    script = """
        eval "$(cpsim completion bash)"
        try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=(); _cpsim_completion cpsim; }
        try cpsim tor; echo "${COMPREPLY[@]}"
        try cpsim run --engine m; echo "${COMPREPLY[@]}"
    """
    path = f"{sys.prefix}/bin:{os.environ['PATH']}"
    output = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    assert output.split() == [b"torture", b"model"]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color_turns_colour_off_on_a_terminal(no_color, coloured):
    ours, theirs = pty.openpty()
    subprocess.run([*CPSIM, "doctor"], stdout=theirs, env=os.environ | {"NO_COLOR": no_color})
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        assert (b"\x1b[" in terminal.read(4096)) == coloured


def test_the_list_of_commands_imports_none_of_them():
    argv = [sys.executable, "-v", "-m", "cpsim", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "import 'cpsim.cli'" in done.stderr and "import 'cpsim.cli." not in done.stderr
    assert all(summary in done.stdout for summary, _ in COMMANDS.values())
