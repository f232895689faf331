"""Operates the lab as a student does."""

import base64
import json
import zlib

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support import eventually
from tests.top.browser import set_width


def code_of(link):
    return base64.urlsafe_b64encode(zlib.compress(json.dumps(link).encode())).decode().rstrip("=")


class Lab:
    def __init__(self, browser, address, downloads):
        self.browser, self.address, self.downloads = browser, address, downloads
        browser.get(address)
        self.wait_for(".clock")

    def reset(self):
        set_width(self.browser, 1280, 720)
        self.browser.complaints.clear()
        self.press("Watch")
        if self.text(".time .chief") == "Pause":
            self.press("Pause")
        self.press("Change the set-up")
        self.restarting(lambda: self.press("Back to the classroom"))

    def restarting(self, action):
        self.browser.execute_script("document.querySelector('.systems').dataset.old = 1")
        action()
        self.wait_for(".systems:not([data-old])")

    def follow_link(self, code):
        self.browser.execute_script("location.hash = arguments[0]", code)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for(self, selector, words=""):
        eventually(lambda: any(words in text for text in self.texts(selector)))
        return self.text(selector)

    def press(self, words):
        path = f'//button[not(@class="term")][starts-with(normalize-space(), "{words}")]'
        eventually(lambda: self.browser.find_elements(By.XPATH, path))
        self.browser.find_element(By.XPATH, path).click()

    def keys(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def enter(self, selector, text):
        field = self.find(selector)
        if field.tag_name == "select":
            next(
                each for each in Select(field).options if each.get_property("value") == text
            ).click()
        else:
            field.clear()
            field.send_keys(text)

    def set_up(self, modes=(), **fields):
        """Fills in the form, where `system_storage` stands for system.storage."""
        for number, mode in enumerate(modes):
            self.enter(f"#mode-{number}", mode)
        for name, text in fields.items():
            self.enter(f'[name="{name.replace("_", ".", 1)}"]', text)

    def apply(self):
        self.restarting(lambda: self.press("Apply"))

    def choose_file(self, path):
        self.find("[type=file]").send_keys(str(path))

    @property
    def time_s(self):
        text = self.text(".clock")
        return int(text.split()[0].replace(",", "")) if text.endswith(" s") else -1

    def run_until(self, time_s):
        self.enter("#speed", "100")
        self.press("Run")
        eventually(lambda: self.time_s >= time_s)
        self.press("Pause")

    def saved(self, button, name):
        path = self.downloads / name
        self.press(button)
        eventually(
            lambda: path.exists() and path.stat().st_size and not [*path.parent.glob("*.part")]
        )
        text = path.read_text()
        path.unlink()
        return text

    def table(self):
        rows = "[...document.querySelectorAll('.figures tr')]"
        return self.browser.execute_script(
            f"return {rows}.map(row => [...row.children].map(cell => cell.textContent))"
        )
