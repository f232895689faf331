"""The lab in Firefox. These tests share one page, since loading it takes time."""

import base64
import json
import re

import pytest
from selenium.webdriver import Keys

from cpsim.lesson import LESSONS, SHIPPED
from cpsim.results.page_states import STATES
from tests.lab.page import code_of
from tests.lesson.example import EXAMPLE
from tests.support import REPOSITORY, eventually
from tests.top.browser import misfits, set_width

MARKUP = '<img src=x onerror="alert(1)">'
FOUR = "none", "cmm1", "cmma", "both"
BOXES = ".system, .flow, .place, .name, .field, .legend li, .figures, article, pre"
long = pytest.mark.long


def measured_both_ways(lab, cpsim, file, modes, **fields):
    lab.set_up(modes)
    lab.restarting(lambda: lab.choose_file(file))
    lab.set_up(**fields)
    lab.apply()
    lab.press("Measure")
    lab.press("Measure this set-up")
    settings = [f"--set={name.replace('_', '.', 1)}={text}" for name, text in fields.items()]
    done = cpsim("compare", file, "--engine=model", "--json", "--modes", ",".join(modes), *settings)
    lab.wait_for(".headline")
    both = json.loads(lab.saved("Save result.json", "result.json")), json.loads(done.stdout)
    return [[run | {"versions": None} for run in result["runs"]] for result in both]


def test_its_figures_are_the_models_in_all_four_modes(lab, cpsim):
    file = REPOSITORY / "configs/classroom.toml"
    ours, theirs = measured_both_ways(lab, cpsim, file, FOUR, run_seed="7")
    assert [run["mode"] for run in ours] == list(FOUR)
    assert ours[1]["vmrm_decisions"] and ours[2]["stolen_volatile"]
    assert ours == theirs
    assert lab.table()[1] == ["Requests a second", *(f"{run['tx_per_s']:.1f}" for run in theirs)]
    assert "times as many requests as “none” (modelled)" in lab.text(".headline")


@long
@pytest.mark.parametrize(
    ("name", "modes"),
    [
        ("contest.toml", FOUR),
        ("comparisons/cycle.toml", ("fpr", "mom", "guarded")),
        ("comparisons/identical.toml", ("ksm", "partition")),
        ("comparisons/dirty.toml", ("cmma-unused", "balloon")),
    ],
)
def test_so_they_are_for_other_loads_and_modes(lab, cpsim, name, modes):
    ours, theirs = measured_both_ways(lab, cpsim, REPOSITORY / "configs" / name, modes)
    assert len(ours) == len(modes) and ours == theirs


def test_it_shows_why_cooperation_wins(lab):
    assert "guests here are modelled" in lab.text("header")
    lab.run_until(60)
    plain, helped = (lab.text(f".system:nth-child({n}) .map") for n in (1, 2))
    assert "P" in plain and not {"O", "v"} & set(plain)
    assert {"O", "v"} <= set(helped)
    slow, _, fast, _ = (float(re.sub("[^0-9.]", "", text)) for text in lab.texts(".rates b"))
    assert fast > 1.3 * slow
    assert lab.texts(".system:nth-child(1) .long.moving") and lab.texts(
        ".system:nth-child(2) .floor"
    )
    assert lab.text(".system:nth-child(2) .name").count("64 MiB") == 5
    assert "shrink 5 guests to 64M; shortage" in lab.text(".decisions")
    assert all(state.meaning in lab.text(".legend") for state in STATES)
    line = "return document.querySelector('.history .mark-line path')?.getAttribute('d') ?? ''"
    eventually(lambda: lab.browser.execute_script(line).count("L") > 30)
    fetched = "return performance.getEntriesByType('resource').map(each => each.name)"
    assert all(name.startswith(lab.address) for name in lab.browser.execute_script(fetched))


def test_the_keyboard_controls_time_and_follows_a_page(lab):
    began = lab.time_s
    lab.find(".time .chief").send_keys(Keys.TAB)
    lab.keys(Keys.ENTER, Keys.ENTER)
    eventually(lambda: lab.time_s == began + 2)
    lab.keys(Keys.TAB, Keys.ENTER)
    eventually(lambda: lab.time_s == began)

    lab.find(".time button:nth-child(2)").send_keys(Keys.ENTER * 8)
    eventually(lambda: lab.time_s == began + 8)
    lab.find(".pages").send_keys(Keys.RIGHT * 13, Keys.ENTER)
    assert "of LINUX01, in system “none”, is " in lab.wait_for(".follow")
    # The fourteenth of 96 parts of 192 MiB.
    assert 26 <= int(re.search(r"address (\w+)", lab.text(".follow"))[1], 16) >> 20 < 28
    assert "is stable" in lab.text(".follow")
    lab.press("Have CP steal")
    assert "is paged out" in lab.wait_for(".follow", "CP saves it")
    lab.press("Have CP steal")
    lab.wait_for(".problem", "nothing to steal")


def test_a_term_explains_itself(lab):
    lab.find("header .term").send_keys(Keys.ENTER)
    lab.wait_for(".meaning", "A virtual machine")
    lab.press("Close")
    eventually(lambda: not lab.texts(".meaning"))


def test_cp_commands_reach_every_system(lab):
    lab.press("CP commands")
    lab.press("INDICATE LOAD")
    assert lab.wait_for("pre", "AVGPROC").count("Ready;") == 2
    lab.press("CPSIM STORAGE 200M")
    eventually(lambda: lab.text(".place").count("/200 MiB") == 2)
    lab.enter("#command", "force linux02" + Keys.ENTER)
    eventually(lambda: lab.texts(".map").count("logged off") == 2)
    lab.enter("#command", MARKUP + Keys.ENTER)
    assert lab.wait_for("pre", "HCP").count("Ready(1);") == 2 and not lab.texts("img")


def test_a_set_up_is_shared_as_a_link(lab):
    lab.set_up(["cmm1", "", "fpr"], servers_count="3", vmrm_floor="100 mb", more="system.level=7")
    lab.apply()
    lab.press("Share a link")
    lab.wait_for(".share label")
    address = lab.find(".share input").get_property("value")
    eventually(lambda: address == lab.browser.current_url)
    lab.reset()
    eventually(lambda: "#" not in lab.browser.current_url)
    assert len(lab.texts(".guest")) == 10
    lab.restarting(lambda: lab.follow_link(address.partition("#")[2]))
    assert [title.split()[0] for title in lab.texts(".system h2")] == ["cmm1", "fpr"]
    assert len(lab.texts(".guest")) == 6
    assert lab.find("[name='vmrm.floor']").get_property("value") == "100 MiB"
    assert "system.xstor has no effect at level 7" in lab.text("main")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"servers_count": "999"}, "the number of guests is 999, and the lab's limit is 72"),
        ({"servers_storage": "1T"}, "A browser cannot hold this"),
        ({"system_storage": "320"}, "320 has no unit"),
        ({"more": "sytem.storage=1G"}, "did you mean system?"),
        ({"more": f"workload.kind={MARKUP}"}, MARKUP),
        ({"modes": ["", ""]}, "no mode is named"),
    ],
)
def test_a_bad_setting_gets_a_message_and_the_systems_run_on(lab, fields, words):
    began = lab.time_s
    lab.set_up(**fields)
    lab.press("Apply")
    lab.wait_for(".problem", words)
    lab.press("Step")
    eventually(lambda: lab.time_s == began + 1)
    assert not lab.texts("img")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("configs/site/user.direct", "is a user directory"),
        ("configs/site/system.toml", "there is no file user.direct"),
        ("requirements.lock", "larger than the lab's limit of 32 KiB"),
    ],
)
def test_a_file_that_it_cannot_run_gets_a_message(lab, name, words):
    lab.choose_file(REPOSITORY / name)
    lab.wait_for(".problem", words)


WHOLE = code_of({"watch": {"modes": ["cmma"], "settings": ["servers.count=2"]}})


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (WHOLE[:-3], "damaged"),
        (WHOLE[:20] + WHOLE[20:].swapcase(), "damaged"),
        (code_of({"watch": {"modes": "cmma"}}), "damaged"),
        (code_of({"watch": {"modes": [], "settings": [" " * 10**7]}}), "damaged"),
        (code_of({"watch": {"modes": [MARKUP], "settings": []}}), "unknown mode '<img"),
        (code_of({"lesson": {"source": "/etc/hosts", "settings": []}}), "has no lesson"),
        (code_of({"lesson": {"source": {"name": "..", "base64": "?"}, "settings": []}}), "damaged"),
    ],
    ids=["cut", "changed", "other shape", "huge", "markup", "no lesson", "no file"],
)
def test_a_damaged_link_gets_a_message(lab, code, words):
    lab.follow_link(code)
    lab.wait_for(".problem", words)
    lab.press("Watch")
    eventually(lambda: len(lab.texts(".guest")) == 10)
    assert not lab.texts("img")


def run_lesson(lab, letter):
    lab.find(f".choices [value={letter}]").send_keys(Keys.SPACE)
    lab.press("Run the experiment")
    return lab.wait_for(".verdict")


@pytest.mark.parametrize(
    "number", [1, 3, *(pytest.param(number, marks=long) for number in (2, 4, 5, 6))]
)
def test_a_lesson_says_what_the_terminal_says(lab, cpsim, number):
    lesson = LESSONS[number - 1]
    lab.press("Lessons")
    lab.press(f"{number}. ")
    lab.wait_for("article h2", lesson.title)
    assert not lab.texts(".outcome")
    run_lesson(lab, "a")
    printed = " ".join(cpsim("lesson", number, "--answer=a").stdout.split())
    shown = lab.texts("article > p, .outcome > p, article dd, .choices legend")
    assert len(shown) > 10 and [text for text in shown if text not in printed] == []
    assert " ".join(filter(None, (cell for row in lab.table() for cell in row))) in printed


def test_a_teachers_lesson_is_opened_changed_and_shared(lab, tmp_path):
    text = EXAMPLE.replace("Is a faster disk enough?", MARKUP.replace('"', "'"))
    (tmp_path / "mine.toml").write_text(text, encoding="utf-16", newline="\r\n")
    lab.press("Lessons")
    lab.choose_file(tmp_path / "mine.toml")
    lab.wait_for("article h2", "<img")
    lab.enter("[name=changes]", "system.storage=4G")
    lab.press("Start again")
    lab.wait_for("article", "4 GiB of real storage")
    assert "The outcome is b)" in run_lesson(lab, "a") and not lab.texts("img")
    lab.press("Share a link")
    lab.wait_for(".share label")
    address = lab.find(".share input").get_property("value")
    lab.press("4. ")
    lab.wait_for("article h2", "floor")
    assert lab.saved("Save this lesson", "floor.toml") == (SHIPPED / "floor.toml").read_text()
    lab.follow_link(address.partition("#")[2])
    lab.wait_for("article", "4 GiB of real storage")

    mistyped = base64.b64encode(EXAMPLE.replace("{paging}", "{pageing}").encode()).decode()
    source = {"name": "mine.toml", "base64": mistyped}
    lab.follow_link(code_of({"lesson": {"source": source, "settings": []}}))
    assert re.match(r"mine.toml:\d+: .*did you mean paging", lab.wait_for(".problem"))


@pytest.mark.parametrize(("width", "height"), [(1920, 1080), (1280, 720), (1024, 768), (768, 1024)])
def test_it_fits_the_screen(lab, width, height):
    set_width(lab.browser, width, height)
    lab.run_until(35)
    eventually(lambda: len(lab.texts(".history svg")) == 2)
    assert misfits(lab.browser, BOXES) == []


@long
def test_a_measurement_without_end_can_be_stopped(lab):
    lab.set_up(more="run.measure=100h")
    lab.apply()
    lab.press("Measure")
    lab.press("Measure this set-up")
    lab.wait_for(".measure", "Measuring none, at")
    lab.run_until(20)
    lab.press("Stop")
    lab.wait_for(".problem", "Stopped")


@long
def test_a_load_that_no_browser_can_keep_up_with_gets_a_message(lab):
    more = "model.processors=4096\nservers.cpus=64\nworkload.file_size=1B\nworkload.files=1"
    lab.set_up(servers_count="4", workload_connections="256", workload_think="0", more=more)
    lab.apply()
    lab.press("Run")
    lab.wait_for(".problem", "Press Restart, or change the set-up")
    lab.press("Pause")
    lab.restarting(lambda: lab.press("Back to the classroom"))
    assert not lab.texts(".problem")
