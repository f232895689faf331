"""A real browser for the lab and the report: Firefox."""

import tempfile
from contextlib import contextmanager

from selenium import webdriver

from cpsim.build.job import build_environment
from cpsim.build.toolchain import BROWSER

# No name resolves and no connection leaves the machine, so it fetches nothing.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": 9,
    "network.proxy.failover_direct": False,
}


@contextmanager
def firefox(downloads=None):
    """Its `complaints` are what pages threw or logged."""
    prefix = BROWSER.ensure()
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.enable_bidi = True
    options.add_argument("--headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    # A host may have no fonts, and a page's process could not read those of the toolchain.
    options.set_preference("security.sandbox.content.read_path_whitelist", f"{prefix}/fonts/")
    if downloads:
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
    with tempfile.TemporaryDirectory() as home:
        environment = build_environment(prefix) | {"LD_LIBRARY_PATH": str(prefix / "lib")}
        environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), home)
        service = webdriver.FirefoxService(str(prefix / "bin/geckodriver"), env=environment)
        with webdriver.Firefox(options, service) as browser:
            browser.complaints = []
            browser.script.add_javascript_error_handler(browser.complaints.append)
            browser.script.add_console_message_handler(browser.complaints.append)
            yield browser


def set_width(browser, width, height=900):
    """Narrower than a window can be."""
    viewport = {"width": width, "height": height}
    browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)


_MISFITS = """
const misfits = [], page = document.documentElement;
if (page.scrollWidth > page.clientWidth) misfits.push("the page scrolls sideways");
for (const box of document.querySelectorAll(arguments[0])) {
  if (box.scrollWidth > box.clientWidth + 1) misfits.push(`too narrow: ${box.textContent}`);
}
for (const chart of document.querySelectorAll("svg")) {
  const frame = chart.getBoundingClientRect();
  const texts = [...chart.querySelectorAll("text")]
    .filter((text) => text.textContent && text.getAttribute("opacity") !== "0")
    .map((text) => [text.textContent, text.getBoundingClientRect()]);
  texts.forEach(([words, a], number) => {
    if (a.left < frame.left - 2 || a.right > frame.right + 2) misfits.push(`outside: ${words}`);
    for (const [others, b] of texts.slice(number + 1)) {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > 3 && down > 4) misfits.push(`${words} over ${others}`);
    }
  });
}
return misfits;
"""


def misfits(browser, boxes):
    """What is wider than its box, and the texts of charts that stick out or overlap."""
    return browser.execute_script(_MISFITS, boxes)
