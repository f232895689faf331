"""The report's replay, in a real browser."""

import json
import shutil
from itertools import pairwise

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from cpbase.errors import InputError
from cpsim.results.page_states import BY_CODE
from cpsim.results.reading import read_result
from tests.support import REPOSITORY, eventually
from tests.top.browser import firefox, misfits, set_width

NAME = '</script><img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def compared(cpsim, tmp_path_factory):
    out, demo = tmp_path_factory.mktemp("compared"), REPOSITORY / "configs/demo.toml"
    done = cpsim("compare", demo, "--engine=model", "--modes=none,cmm1,cmma", "--out", out)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def browser():
    with firefox() as driver:
        yield driver


def find(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def show(browser, page):
    browser.get(page.as_uri())
    eventually(lambda: find(browser, ".replay")[0].is_displayed())


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def drawn(browser):
    """Each panel's glyphs."""
    return browser.execute_script(
        "return [...document.querySelectorAll('.panel')].map("
        "panel => [...panel.querySelectorAll('.map')].map(map => map.textContent).join(''))"
    )


def recorded(result, frame):
    glyphs = []
    for run in read_result(result).runs:
        maps = run.page_maps
        size = len(maps.userids) * maps.cells
        letters = maps.unpacked()[frame * size :][:size]
        glyphs.append("".join(BY_CODE[code].glyph for code in letters))
    return glyphs


def changed(compared, directory, change):
    result = json.loads((compared / "result.json").read_text())
    change(result["runs"])
    (directory / "result.json").write_text(json.dumps(result))
    return directory


def test_the_keyboard_plays_the_recorded_maps(browser, compared, tmp_path):
    show(browser, shutil.copy(compared / "report.html", tmp_path / "handout.html"))
    assert [title.text for title in find(browser, ".panel h4")] == ["none", "cmm1", "cmma"]
    none, cmm1, cmma = last = drawn(browser)
    times_s = read_result(compared).runs[0].page_maps.times_s
    assert max(b - a for a, b in pairwise(times_s)) < times_s[-1] / 20
    assert last == recorded(compared, -1)
    assert "P" in none and not {"O", "v", "/"} & set(none)
    assert "O" in cmm1 and {"v", "/"} <= set(cmma)

    button, slider, _ = find(browser, ".controls button, .controls input")
    button.send_keys(Keys.TAB)
    press(browser, Keys.HOME)
    assert drawn(browser) == recorded(compared, 0) != last
    assert slider.get_attribute("aria-valuetext") == "0 seconds"

    button.send_keys(Keys.ENTER)
    eventually(lambda: int(slider.get_property("value")) >= 2)
    assert button.text == "Pause"
    press(browser, Keys.SPACE)
    assert button.text == "Play"

    press(browser, Keys.TAB, Keys.END, Keys.TAB, Keys.SPACE)
    assert drawn(browser) != last and list(map(sorted, drawn(browser))) == list(map(sorted, last))
    assert browser.complaints == []


@pytest.mark.parametrize(("width", "rows"), [(1280, 1), (768, 2), (360, 3)])
def test_panels_and_charts_fit_the_window(browser, compared, width, rows):
    set_width(browser, width)
    show(browser, compared / "report.html")
    assert len({panel.rect["y"] for panel in find(browser, ".panel")}) == rows
    assert misfits(browser, ".panel, .map, dl") == []


def test_names_stay_text_and_a_run_may_lack_maps(browser, compared, cpsim, tmp_path):
    def change(runs):
        runs[0]["mode"], runs[0]["page_maps"]["userids"][0] = NAME, "<b>"
        del runs[1]["page_maps"]

    assert cpsim("report", changed(compared, tmp_path, change)).returncode == 0
    show(browser, tmp_path / "report.html")
    assert [title.text for title in find(browser, ".panel h4")] == [NAME, "cmma"]
    assert find(browser, ".guests span")[0].text == "<b>" and not find(browser, "img")


@pytest.mark.parametrize("damage", [{"letters": "AAAA"}, {"letters": "é"}, {"times_s": [0]}])
def test_damaged_maps_are_named(compared, tmp_path, damage):
    changed(compared, tmp_path, lambda runs: runs[0]["page_maps"].update(damage))
    with pytest.raises(InputError, match=r"runs\[0\].page_maps is damaged"):
        read_result(tmp_path)


def test_a_baseline_has_no_maps(compared, cpsim, tmp_path):
    assert cpsim("check", compared, "--baseline", tmp_path / "kept", "--update").returncode == 0
    assert "page_maps" not in (tmp_path / "kept/result.json").read_text()
    assert cpsim("check", compared, "--baseline", tmp_path / "kept").returncode == 0
