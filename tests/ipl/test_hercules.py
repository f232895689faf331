"""The patched kernel on Hercules, a machine with no ESSA."""

import hashlib
import re
import subprocess
from pathlib import Path

import pytest

from cpsim.build import ensure_products, host_program
from cpsim.ipl.hercules_console import pieces_of
from tests.support import eventually, open_files, tool

# Files that the shell has mapped, and one that is only read.
FILES = ("/bin/bash", "/usr/sbin/apache2", "/lib/s390x-linux-gnu/libc.so.6")
AWKWARD_TEXT = "100% [Mixed] {case} ~|\\!# " * 8 + "^n"
SCRIPT = f"""\
cat /proc/cmdline
md5sum {" ".join(FILES)}
echo 3 >/proc/sys/vm/drop_caches
md5sum {" ".join(FILES)}

for i in $(seq 200); do echo "line $i"; done
echo '{AWKWARD_TEXT}' | md5sum
grep -m 1 ' page_discard_' /proc/kallsyms
cd /sys/kernel/debug/s390dbf && test ! -e ../page_discard && echo 'no discard counters'
"""


@pytest.fixture(scope="module")
def transcript(cpsim):
    options = ("--on", "hercules", "--storage", "64M", "--cpus", "2", "--append", "cmma=on")
    done = cpsim("ipl", *options, input=SCRIPT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def file_in_root_image(path):
    command = ["debugfs", "-R", f"cat {path}", ensure_products().root_image]
    return tool(*command, capture_output=True).stdout


@pytest.mark.guests
def test_with_cmma_on_the_patched_kernel_falls_back(transcript):
    assert "cmma=on" in transcript
    assert re.search(r" [tT] page_discard_\w+$", transcript, re.MULTILINE)
    assert "\nno discard counters\n" in transcript  # they appear once the patch is active


@pytest.mark.guests
@pytest.mark.parametrize("path", FILES)
def test_files_read_correctly_from_an_fba_disk(transcript, path):
    assert "EXT4-fs (dasda): mounted" in transcript
    digest = hashlib.md5(file_in_root_image(path)).hexdigest()
    assert transcript.count(f"{digest}  {path}\n") == 2


@pytest.mark.guests
def test_the_console_loses_no_line_and_no_character(transcript):
    assert re.findall(r"line (\d+)$", transcript, re.MULTILINE) == [str(n) for n in range(1, 201)]
    assert hashlib.md5(f"{AWKWARD_TEXT}\n".encode()).hexdigest() in transcript


@pytest.mark.guests
def test_a_panic_ends_the_command_with_a_failure(cpsim):
    done = cpsim("ipl", "--on", "hercules", "--append", "init=/missing")
    assert done.returncode == 1
    assert "Kernel panic" in done.stdout
    assert "disabled wait" in done.stderr


@pytest.mark.guests
def test_the_written_configuration_boots_without_cpsim_and_opens_no_socket(cpsim, tmp_path):
    directory = tmp_path / "with space"
    assert cpsim("ipl", "--on", "hercules", "--write-config", directory).returncode == 0
    log = tmp_path / "log"
    command = [host_program("hercules"), "-d", "-f", "hercules.cnf"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=output) as herc,
    ):
        try:
            eventually(lambda: "is ready" in log.read_text(errors="replace"))
            opened = list(map(str, open_files(herc.pid)))
        finally:
            herc.kill()
    assert str(directory / "root.fba") in opened
    assert not any(name.startswith("socket:") for name in opened)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ((__file__,), "not an s390x Linux bzImage"),
        (("--storage", "32M"), "at least 64M"),
        (("--append", "x" * 900), "895 characters"),
        (("--write-config", Path(__file__).parent), "in use"),
    ],
)
def test_bad_input_is_refused(cpsim, options, complaint):
    done = cpsim("ipl", "--on", "hercules", *options)
    assert done.returncode == 2
    assert complaint in done.stderr


def test_a_line_is_escaped_and_split_for_the_service_processor():
    def panel_commands(line):
        return [piece.command for piece in pieces_of(line)]

    assert panel_commands("") == [".%"]
    assert panel_commands("date +%s") == [".date +%%s%"]
    assert panel_commands("%" * 61) == ["." + "%" * 120 + "^n", ".%%%"]
